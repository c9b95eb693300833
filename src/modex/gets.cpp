#include "modex/gets.h"

#include "base/log.h"
#include "modex/known_keys.h"

namespace pmix_custom::modex {

void Gets::get(const Get& wanted, Callback<Bytes> done) {
    if (wanted.step == node_.step.id) return fetch(wanted, std::move(done));
    library_.learn_of({wanted.step}, [this, wanted, done = std::move(done)](const auto& known) {
        if (!known) return done(failure_of(known));
        // Registering a step is all that it takes to answer for the step as a whole.
        if (!wanted.rank) return done(Bytes());
        node_.ask_coordinator(Activity::get, request_for(wanted), wanted.timeout.value_or(node_.step.settings.timeout),
                              done);
    });
}

// Some programs ask for a key to learn whether it exists, so the wait for one has an end even if the client sets none.
service::Fetch Gets::request_for(const Get& wanted) const {
    constexpr std::chrono::seconds longest_wait_for_key = 10s;
    const auto wait = wanted.timeout.value_or(std::min(longest_wait_for_key, node_.step.settings.timeout / 2));
    const bool may_come = !wanted.key.empty() && !is_open_mpi_key(wanted.key);
    return {{wanted.step, wanted.rank.value()}, wanted.key, may_come ? static_cast<uint32_t>(wait.count()) : 0};
}

void Gets::fetch(const Get& wanted, Callback<Bytes> done) {
    const Step& step = node_.step;
    const Rank rank = wanted.rank.value_or(step.layout.size());
    if (rank >= step.layout.size()) return done(fail(Errc::not_found, "no such rank"));
    if (const auto kept = wanted.key.empty() ? std::nullopt : kept_.data_of(rank, wanted.key)) return done(*kept);

    const NodeId home = step.layout.node_of(rank);
    const auto via = home == step.self ? std::nullopt : std::optional(peer_for_node(home));
    const auto finish = [this, rank, done = std::move(done), began = node_.loop.now(),
                         token = node_.watchdog.watch({Activity::get, RankSet::of({rank}), via})](Result<Bytes> data) {
        if (!data) return on_failure(rank, data.error(), done);
        log::debug("get from rank {}: {} bytes, {:.3f} ms", rank, data->size(), milliseconds(node_.loop.now() - began));
        kept_.overtake(RankSet::of({rank}));
        done(std::move(data));
    };
    if (!via) return commits_.serve(request_for(wanted), finish);
    // Without a limit of the client's, it is the watchdog that speaks of a long wait.
    node_.peers.ask(*via, request_for(wanted), wanted.timeout.value_or(step.settings.timeout + timing::after_watchdog),
                    finish);
}

void Gets::on_failure(Rank rank, const Error& reason, const Callback<Bytes>& done) {
    Reporter& reporter = node_.reporter;
    // The rank has finished. If that is the step's failure, the client's reaction must not be taken for it.
    if (reason.code == Errc::left)
        return reporter.stranded_get(rank, [done] { done(fail(Errc::not_found, "it has finished")); });
    reporter.call_failed(reason);
    if (reason.code == Errc::lost) reporter.link_lost({node_.step.layout.node_of(rank), reason.message});
    reporter.ends_step(reason) ? reporter.hold_until_terminated(Activity::get, done) : done(Failure(reason));
}

}  // namespace pmix_custom::modex
