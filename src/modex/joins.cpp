#include "modex/joins.h"

#include "modex/across_steps.h"

namespace pmix_custom::modex {

void Joins::join(CollectiveRequest request, Callback<Bytes> done) {
    const Step& step = node_.step;
    const bool is_short = !step.settings.fault_tolerant && (request.is_incomplete || lacks_the_dead(request));
    if (is_short && (node_.local_ranks.any_under_shell() || step.layout.size() == 1))
        return done(fail(Errc::left, "a rank has gone"));
    if (request.timeout) done = with_time_limit(request, *request.timeout, std::move(done));
    if (!is_short) return proceed(request, std::move(done));

    if (request.collected) request.collected->is_partial = true;
    auto token = node_.watchdog.watch({request.kind, request.participants.own, {}, {}, &RankState::gone});
    const auto place = incomplete_.insert(incomplete_.end(), {std::move(request), std::move(done), std::move(token)});
    place->timer = node_.loop.timer([this, place] { await_next_programs(place); });
    await_next_programs(place);
}

bool Joins::lacks_the_dead(const CollectiveRequest& request) const {
    return !node_.local_ranks.select(request.participants.own, &RankState::died).empty();
}

// In `sh -c 'a; b'`, a rank may enter the first fence of b while its neighbour is still finalizing a. When that one
// comes back, libpmix adds it to the fence that it has handed over, and tells us nothing. So we count now and then.
// If its task ends instead, the watchdog reports that.
void Joins::await_next_programs(Place place) {
    library_.count_arrivals(place->request.handle, [this, place](std::optional<size_t> arrivals) {
        const CollectiveRequest& request = place->request;
        const RankSet& ranks = request.participants.own;
        if (!arrivals || lacks_the_dead(request)) {
            place->token = node_.watchdog.watch({request.kind, ranks, {}, {}, &RankState::finished});
            return node_.reporter.hold_until_terminated(request.kind, place->done);
        }
        if (*arrivals < node_.step.count_local(ranks)) {
            place->pause = std::min<Duration>(2 * place->pause, timing::look_when_busy);
            return place->timer->start(place->pause);
        }
        proceed(request, std::move(place->done));
        incomplete_.erase(place);
    });
}

void Joins::proceed(const CollectiveRequest& request, Callback<Bytes> done) {
    const CollectiveId id{request.kind, request.participants.own, request.label};
    const auto& others = request.participants.others;
    if (request.kind == Activity::fence && others.empty()) return fences_.join(id, request.collected, std::move(done));

    fences_.on_barrier();
    others.empty() ? node_.join_collective(id, request.data, std::move(done))
                   : join_across_steps(node_, library_, {id, others, request.data}, std::move(done));
}

// Whichever comes first, the result or the client's time limit, is what the client gets.
Callback<Bytes> Joins::with_time_limit(const CollectiveRequest& request, Duration limit, Callback<Bytes> done) {
    struct Pending {
        Callback<Bytes> done;
        Watchdog::Token token;
    };
    const auto pending = std::make_shared<Pending>(Pending{std::move(done), {}});
    Callback<Bytes> finish = [pending](Result<Bytes> result) {
        const Callback<Bytes> first = std::exchange(pending->done, {});
        pending->token.reset();
        if (first) first(std::move(result));
    };
    const auto expire = [finish] { finish(fail(Errc::timed_out, "PMIX_TIMEOUT")); };
    pending->token = node_.watchdog.watch({request.kind, request.participants.own, {}, Watchdog::Limit{limit, expire}});
    return finish;
}

}  // namespace pmix_custom::modex
