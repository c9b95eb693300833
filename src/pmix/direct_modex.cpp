// Gets of data that no fence has brought: asking the rank's node, and answering for our own ranks.

#include "base/log.h"
#include "pmix/other_steps.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void answer(Rank rank, const Result<Bytes>& data) {
    const auto waiting = bridge().data_waiters.extract(rank);
    if (waiting.empty()) return;
    for (const Callback<Bytes>& reply : waiting.mapped()) reply(data);
}

// libpmix would wait for ever for a rank that has gone without a commit. If it has the data, it has said so by the time
// its thread gets to this.
void give_up_if_gone(Rank rank) {
    const RankState* state = node().local_ranks.find(rank);
    if (!bridge().data_waiters.contains(rank) || !state->finished()) return;
    on_progress_thread([rank] {
        on_loop([rank] {
            const Errc code = node().local_ranks.find(rank)->gone() ? Errc::left : Errc::not_found;
            answer(rank, fail(code, "rank {} has finished without a commit", rank));
        });
    });
}

void serve(const service::Fetch& request, Callback<Bytes> reply) {
    const Rank rank = request.process.rank;
    const RankState* state = node().local_ranks.find(rank);
    if (request.process.step != own_step().id || state == nullptr) return reply(fail(Errc::not_found, "no such rank"));
    std::vector<Callback<Bytes>>& waiting = bridge().data_waiters[rank];
    waiting.push_back(std::move(reply));
    if (waiting.size() > 1) return;

    const auto committed = [](pmix_status_t status, char* data, size_t size, void* context) {
        upcall([&] {
            Result<Bytes> copy = Bytes(std::string(data, data == nullptr ? 0 : size));
            if (status != PMIX_SUCCESS) copy = fail(Errc::not_found, "it has put nothing");
            return on_loop([of = static_cast<const RankState*>(context)->rank, copy] { answer(of, copy); });
        });
    };
    const pmix_proc_t proc = proc_of(request.process);
    const auto asked = check(PMIx_server_dmodex_request(&proc, committed, const_cast<RankState*>(state)), "get");
    if (!asked) return answer(rank, failure_of(asked));
    give_up_if_gone(rank);
}

void fetch(Rank rank, std::optional<std::chrono::seconds> timeout, Callback<Bytes> done) {
    const Step& step = own_step();
    if (rank >= step.layout.size()) return done(fail(Errc::not_found, "no such rank"));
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
    const service::Fetch request{{step.id, rank}};
    if (home == step.self) return serve(request, finish);
    node().peers.ask(peer_for_node(home), request, timeout.value_or(step.settings.timeout + timing::after_watchdog),
                     finish);
}

// Registering a step is all that it takes to answer for the step as a whole.
void fetch_from_other_step(ProcessId process, std::optional<std::chrono::seconds> timeout, Callback<Bytes> done) {
    learn_of({process.step}, [=, done = std::move(done)](const auto& known) {
        if (!known) return done(failure_of(known));
        if (process.rank == PMIX_RANK_WILDCARD) return done(Bytes());
        node().ask_coordinator(Activity::get, service::Fetch{process}, timeout.value_or(own_step().settings.timeout),
                               done);
    });
}

pmix_status_t direct_modex(const pmix_proc_t* proc, const pmix_info_t* info, size_t count, pmix_modex_cbfunc_t callback,
                           void* context) {
    return upcall([&] {
        const auto process = process_of(*proc);
        if (!process || (process->rank >= max_ranks && process->rank != PMIX_RANK_WILDCARD)) return PMIX_ERR_NOT_FOUND;
        return on_loop([=, timeout = timeout_in({info, count})] {
            const auto done = [=](const Result<Bytes>& data) { complete(callback, context, data); };
            if (process->step != own_step().id) return fetch_from_other_step(*process, timeout, done);
            fetch(process->rank, timeout, done);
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
