#include "modex/joins.h"
#include "protocol/collective.h"

namespace pmix_custom::modex {
namespace {

using collective::CrossStepResult;

Result<Bytes> result_in(const Bytes& encoded) {
    return wire::decode<CrossStepResult>(encoded).and_then([](const CrossStepResult& told) -> Result<Bytes> {
        if (told.error) return Failure(*told.error);
        return told.data;
    });
}

void exchange_with_others(Node& node, CollectiveId id, const std::map<StepId, RankSet>& everyone, const Bytes& data,
                          Callback<Bytes> done) {
    id.label += wire::encode(everyone).flatten().view();
    service::Exchange exchange{static_cast<char>(id.kind) + id.label, {}, {}};
    for (const auto& [step, ranks] : everyone) exchange.steps.push_back(step);

    node.join_collective(id, data, [&node, id, exchange, done = std::move(done)](const Result<Bytes>& ours) mutable {
        if (!ours) return done(ours);
        // The token tells the watchdog that it is not our own ranks who are missing.
        const auto spread = [&node, id, done,
                             token = node.watchdog.watch({id.kind, id.ranks, coordinator_peer})](const Bytes& result) {
            node.join_collective(id, result, [done, token](const auto& heard) { done(heard.and_then(result_in)); });
        };
        const Step& step = node.step;
        if (step.layout.nodes_of(id.ranks).front() != step.self) return spread({});
        exchange.data = *ours;
        node.uplink.ask(exchange, step.settings.timeout + timing::after_watchdog, [spread](const Result<Bytes>& all) {
            spread(wire::encode(all ? CrossStepResult{{}, *all} : CrossStepResult{all.error(), {}}).flatten());
        });
    });
}

}  // namespace

void join_across_steps(Node& node, Library& library, const CrossStepRound& round, Callback<Bytes> done) {
    std::vector<StepId> steps;
    for (const auto& [step, ranks] : round.others) steps.push_back(step);
    library.learn_of(steps, [&node, round, done = std::move(done)](const Result<std::map<StepId, uint32_t>>& sizes) {
        if (!sizes) return done(failure_of(sizes));
        std::map<StepId, RankSet> everyone = round.others;
        for (auto& [step, ranks] : everyone) {
            if (ranks.empty()) ranks = RankSet::all(sizes->at(step));
            if (!ranks.valid_for(sizes->at(step))) return done(fail(Errc::malformed, "no such rank"));
        }
        everyone[node.step.id] = round.id.ranks;
        exchange_with_others(node, round.id, everyone, round.data, done);
    });
}

void Joins::join(CollectiveRequest request, Callback<Bytes> done) {
    const Step& step = node_.step;
    const bool is_short = !step.settings.fault_tolerant && (request.is_incomplete || lacks_the_dead(request));
    if (is_short && (node_.reporter.calls_fail_alone() || step.layout.size() == 1))
        return done(fail(Errc::left, "a rank has gone"));
    if (request.timeout) done = with_time_limit(request, *request.timeout, std::move(done));
    if (!is_short) return proceed(request, std::move(done));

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
        if (!node_.step.survives_deaths() && (!arrivals || lacks_the_dead(request))) {
            place->token = node_.watchdog.watch({request.kind, ranks, {}, {}, &RankState::finished});
            return node_.reporter.hold_until_terminated(request.kind, place->done);
        }
        if (arrivals && *arrivals < node_.local_ranks.select(ranks, std::not_fn(&RankState::died)).size()) {
            place->pause = std::min<Duration>(2 * place->pause, timing::look_when_busy);
            return place->timer->start(place->pause);
        }
        collect_and_proceed(request, std::move(place->done));
        incomplete_.erase(place);
    });
}

// libpmix collects nothing for a fence that it hands over early, and the other nodes would keep the last program's
// values.
void Joins::collect_and_proceed(CollectiveRequest request, Callback<Bytes> done) {
    if (!request.collected) return proceed(request, std::move(done));
    library_.collect(request.participants.own, [=, this](const Result<Bytes>& blob) mutable {
        if (!blob) return done(blob);
        request.collected->blob = *blob;
        proceed(request, std::move(done));
    });
}

void Joins::proceed(const CollectiveRequest& request, Callback<Bytes> done) {
    const CollectiveId id{request.kind, request.participants.own, request.label};
    const auto& others = request.participants.others;
    if (request.kind == Activity::fence && others.empty()) return fences_.join(id, request.collected, std::move(done));

    if (others.empty()) return node_.join_collective(id, request.data, std::move(done));
    join_across_steps(node_, library_, {id, others, request.data}, std::move(done));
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
    pending->token =
        node_.watchdog.watch({request.kind, request.participants.own, {}, Watchdog::OwnLimit{limit, expire}});
    return finish;
}

}  // namespace pmix_custom::modex
