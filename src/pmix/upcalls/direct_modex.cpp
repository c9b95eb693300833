// Gets of data that no fence has brought: asking the rank's node, and answering for our own ranks.

#include "base/log.h"
#include "pmix/commits.h"
#include "pmix/other_steps.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

constexpr std::chrono::seconds longest_wait_for_key = 10s;
constexpr Duration longest_pause = 200ms;

// libpmix does not tell of a second commit, so we look again, less and less often.
void await_key(const service::Fetch& request, TimePoint due, Duration pause, const Callback<Bytes>& reply) {
    const Rank rank = request.process.rank;
    const bool is_last_look = node().local_ranks.find(rank)->finished() || node().loop.now() >= due;
    when_committed(rank, [=](const Result<Bytes>& data) {
        if (is_last_look || (data && holds_key(*data, request.key))) return reply(data);
        auto& timers = bridge().key_timers;
        const auto timer = timers.emplace(timers.end());
        *timer = node().loop.timer([=, &timers] {
            await_key(request, due, std::min(2 * pause, longest_pause), reply);
            timers.erase(timer);
        });
        (*timer)->start(pause);
    });
}

void serve(const service::Fetch& request, Callback<Bytes> reply) {
    const Rank rank = request.process.rank;
    if (request.process.step != own_step().id || node().local_ranks.find(rank) == nullptr) {
        return reply(fail(Errc::not_found, "no such rank"));
    }
    bridge().kept_fence.data_has_left();
    when_committed(rank, [request, reply = std::move(reply)](const Result<Bytes>& data) {
        if (request.wait_seconds == 0 || (data && holds_key(*data, request.key))) return reply(data);
        await_key(request, node().loop.now() + std::chrono::seconds(request.wait_seconds), 1ms, reply);
    });
}

// Some programs ask for a key to learn whether it exists, so the wait for one has an end even if the client sets none.
service::Fetch request_for(ProcessId process, std::string key, std::optional<std::chrono::seconds> timeout) {
    const auto wait = timeout.value_or(std::min(longest_wait_for_key, own_step().settings.timeout / 2));
    const bool may_come = !key.empty() && !is_open_mpi_key(key);
    return {process, std::move(key), may_come ? static_cast<uint32_t>(wait.count()) : 0};
}

void fetch(const service::Fetch& request, std::optional<std::chrono::seconds> timeout, Callback<Bytes> done) {
    const Step& step = own_step();
    const Rank rank = request.process.rank;
    if (rank >= step.layout.size()) return done(fail(Errc::not_found, "no such rank"));
    if (const auto kept = bridge().kept_fence.find(rank, request.key)) return done(*kept);
    const NodeId home = step.layout.node_of(rank);
    const auto via = home == step.self ? std::nullopt : std::optional(peer_for_node(home));
    const auto finish = [=, done = std::move(done), began = node().loop.now(),
                         token = node().watchdog.watch({Activity::get, RankSet::of({rank}), via})](Result<Bytes> data) {
        if (data) {
            log::debug("get from rank {}: {} bytes, {:.3f} ms", rank, data->size(),
                       milliseconds(node().loop.now() - began));
            return done(data);
        }
        if (data.error().code == Errc::left) {
            // If that is the step's failure, the client's reaction must not be taken for it.
            return node().reporter.stranded({rank, Activity::get},
                                            [done] { done(fail(Errc::not_found, "it has finished")); });
        }
        node().reporter.call_failed(data.error());
        if (data.error().code == Errc::lost) node().reporter.link_lost(home, data.error().message);
        node().reporter.ends_step(data.error()) ? hold_until_terminated(done) : done(data);
    };
    // Without a limit of the client's, it is the watchdog that speaks of a long wait.
    if (home == step.self) return serve(request, finish);
    node().peers.ask(peer_for_node(home), request, timeout.value_or(step.settings.timeout + timing::after_watchdog),
                     finish);
}

// Registering a step is all that it takes to answer for the step as a whole.
void fetch_from_other_step(const service::Fetch& request, std::optional<std::chrono::seconds> timeout,
                           Callback<Bytes> done) {
    learn_of({request.process.step}, [=, done = std::move(done)](const auto& known) {
        if (!known) return done(failure_of(known));
        if (request.process.rank == PMIX_RANK_WILDCARD) return done(Bytes());
        node().ask_coordinator(Activity::get, request, timeout.value_or(own_step().settings.timeout), done);
    });
}

pmix_status_t direct_modex(const pmix_proc_t* proc, const pmix_info_t* info, size_t count, pmix_modex_cbfunc_t callback,
                           void* context) {
    return upcall([&] {
        const auto process = process_of(*proc);
        if (!process || (process->rank >= max_ranks && process->rank != PMIX_RANK_WILDCARD)) return PMIX_ERR_NOT_FOUND;
        const InfoView directives(info, count);
        const auto timeout = timeout_in(directives);
        const service::Fetch request = request_for(*process, directives.text(PMIX_REQUIRED_KEY).value_or(""), timeout);
        return on_loop([=] {
            // When we register a step, libpmix asks again for all that it has asked of it, but wants one answer each.
            if (!bridge().open_gets.insert(context).second) return;
            const auto done = [=](const Result<Bytes>& data) {
                bridge().open_gets.erase(context);
                complete(callback, context, data);
            };
            if (process->step != own_step().id) return fetch_from_other_step(request, timeout, done);
            fetch(request, timeout, done);
        });
    });
}

}  // namespace

void serve_direct_modex(pmix_server_module_t& module) {
    module.direct_modex = direct_modex;
    for (Messenger* askers : {&node().peers, &node().uplink.messenger()}) {
        askers->serve<service::Fetch>(
            [](PeerId, service::Fetch request, auto reply) { serve(request, std::move(reply)); });
    }
    node().local_ranks.listen([](const RankState& state) { give_up_if_gone(state.rank); });
}

}  // namespace pmix_custom::pmix
