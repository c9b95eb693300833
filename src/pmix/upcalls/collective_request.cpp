#include "pmix/upcalls/collective_request.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "pmix/other_steps.h"
#include "pmix/workarounds/internals.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

bool lacks_a_local_rank(const RankSet& ranks, const void* upcall_context) {
    const int arrived = sees_inside_libpmix() ? pmix_custom_count_arrivals(upcall_context) : -1;
    const auto here = own_step().local_ranks();
    return arrived >= 0 && arrived < std::count_if(
                                         here.begin(), here.end(), [&](Rank rank) { return ranks.contains(rank); });
}

// What the root brings back from its exchange with the other steps.
struct CrossStepResult {
    std::optional<Error> error;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.error, m.data); }
};

// Three stages: our step gathers, the steps' roots exchange their data, and our step hears the result.
void exchange_with_others(CollectiveId id, const std::map<StepId, RankSet>& everyone, const Bytes& data,
                          Callback<Bytes> done) {
    id.label += wire::encode(everyone).flatten().view();
    service::Exchange exchange{name_of(id.kind) + id.label, {}, {}};
    for (const auto& [step, ranks] : everyone) exchange.steps.push_back(step);

    node().join_collective(id, data, [id, exchange, done = std::move(done)](const Result<Bytes>& ours) mutable {
        if (!ours) return done(ours);
        // Also tells the watchdog that it is not our own ranks who are missing.
        const auto spread =
            [id, done, token = node().watchdog.watch({id.kind, id.ranks, coordinator_peer})](const Bytes& result) {
                node().join_collective(id, result, [done, token](const Result<Bytes>& heard) {
                    done(heard.and_then(wire::decode<CrossStepResult>)
                             .and_then([](const CrossStepResult& told) -> Result<Bytes> {
                                 if (told.error) return Failure(*told.error);
                                 return told.data;
                             }));
                });
            };
        const Step& step = own_step();
        if (step.layout.nodes_of(id.ranks).front() != step.self) return spread({});
        exchange.data = *ours;
        node().uplink.ask(exchange, step.settings.timeout + timing::after_watchdog, [spread](const Result<Bytes>& all) {
            spread(wire::encode(all ? CrossStepResult{{}, *all} : CrossStepResult{all.error(), {}}).flatten());
        });
    });
}

void join_across_steps(const CollectiveId& id, const CollectiveRequest& request, Callback<Bytes> done) {
    std::vector<StepId> steps;
    for (const auto& [step, ranks] : request.participants.others) steps.push_back(step);
    learn_of(steps, [id, request, done = std::move(done)](const Result<std::map<StepId, uint32_t>>& sizes) {
        if (!sizes) return done(failure_of(sizes));
        std::map<StepId, RankSet> everyone = request.participants.others;
        for (auto& [step, ranks] : everyone) {
            if (ranks.empty()) ranks = RankSet::all(sizes->at(step));
            if (!ranks.valid_for(sizes->at(step))) return done(fail(Errc::malformed, "no such rank"));
        }
        everyone[own_step().id] = id.ranks;
        exchange_with_others(id, everyone, request.data, done);
    });
}

// Whichever comes first, the result or the client's time limit, is what the client gets.
Callback<Bytes> with_time_limit(const CollectiveId& id, Duration limit, Callback<Bytes> done) {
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
    pending->token = node().watchdog.watch({id.kind, id.ranks, {}, Watchdog::Limit{limit, expire}});
    return finish;
}

}  // namespace

Result<Participants> Participants::from(const pmix_proc_t* procs, size_t count) {
    const Step& step = own_step();
    std::map<StepId, std::vector<Rank>> listed;
    std::set<StepId> whole;
    for (const pmix_proc_t& proc : std::span(procs, count)) {
        const auto process = process_of(proc);
        if (!process) return fail(Errc::not_found, "no such namespace");
        if (proc.rank == PMIX_RANK_WILDCARD) {
            whole.insert(process->step);
        } else if (proc.rank >= (process->step == step.id ? step.layout.size() : max_ranks)) {
            return fail(Errc::malformed, "no such rank");
        }
        listed[process->step].push_back(proc.rank);
    }
    Participants participants;
    for (auto& [id, ranks] : listed) {
        if (id == step.id) {
            participants.own = whole.contains(id) ? RankSet::all(step.layout.size()) : RankSet::of(std::move(ranks));
        } else {
            participants.others[id] = whole.contains(id) ? RankSet() : RankSet::of(std::move(ranks));
        }
    }
    return participants;
}

Result<CollectiveRequest> CollectiveRequest::from(Activity kind, const pmix_proc_t* procs, size_t count,
                                                  const InfoView& directives, const void* upcall_context) {
    auto participants = Participants::from(procs, count);
    if (!participants) return failure_of(participants);
    const bool incomplete = directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(PMIX_SUCCESS) != PMIX_SUCCESS ||
                            lacks_a_local_rank(participants->own, upcall_context);
    return CollectiveRequest{kind, std::move(*participants), {}, {}, timeout_in(directives), incomplete};
}

void join_collective(const Result<CollectiveRequest>& request, Callback<Bytes> done) {
    if (!request) return done(failure_of(request));
    const CollectiveId id{request->kind, request->participants.own, request->label};
    // libpmix stops counting a client that dies, and one that finalizes while the collective is open.
    const bool incomplete = request->incomplete || !node().local_ranks.select(id.ranks, &RankState::died).empty();
    if (incomplete && !own_step().settings.fault_tolerant) {
        if (node().local_ranks.any_under_shell() || own_step().layout.size() == 1)
            return done(fail(Errc::left, "a rank has gone"));
        if (!bridge().held_collective)
            bridge().held_collective = node().watchdog.watch({id.kind, id.ranks, {}, {}, true});
        return hold_until_terminated(done);
    }
    if (request->timeout) done = with_time_limit(id, *request->timeout, std::move(done));
    if (!request->participants.others.empty()) return join_across_steps(id, *request, std::move(done));
    const Layout& layout = own_step().layout;
    const bool spans_step = id.ranks.size() == layout.size() && layout.node_count() > 1;
    if (request->collects && spans_step && own_step().settings.may_keep_fences(layout.size())) {
        return bridge().kept_fence.join(id, request->data, std::move(done));
    }
    if (!request->data.empty()) bridge().kept_fence.data_has_left();
    node().join_collective(id, request->data, std::move(done));
}

}  // namespace pmix_custom::pmix
