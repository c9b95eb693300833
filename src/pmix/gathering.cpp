#include "pmix/gathering.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "peer/services.h"
#include "pmix/internals.h"
#include "pmix/other_steps.h"

namespace pmix_custom::pmix {
namespace {

// libpmix counts a client that finalizes as lost to the collectives that are open at that moment.
void report_absent_rank(const CollectiveId& id) {
    // A rank that died is reported by other means, and the step ends. Should it not, the watchdog has the last word.
    static const Watchdog::Token last_resort = node().watchdog.watch(id.kind_name(), id.ranks);
    const RankSet gone =
        node().roster.select(id.ranks, [](const auto& state) { return state.stage == control::Stage::finalized; });
    if (!gone.empty()) node().reporter.stranded({gone.ranges().front().first, id.kind_name()});
}

bool lacks_a_local_rank(const RankSet& ranks, const void* upcall_context) {
    static const bool can_tell = pmix_custom_internals_usable();
    const int arrived = can_tell ? pmix_custom_count_arrivals(upcall_context) : -1;
    const auto here = node().step.local_ranks();
    return arrived >= 0 && arrived < std::count_if(
                                         here.begin(), here.end(), [&](Rank rank) { return ranks.contains(rank); });
}

void gather_own_step(const CollectiveId& id, const Bytes& data, Callback<Bytes> done) {
    const TimePoint began = node().loop.now();
    node().collectives.join(id, data, [id, began, brought = data.size(), done = std::move(done)](Result<Bytes> result) {
        if (!result) {
            log::error("a {} of {} failed: {}", id.kind_name(), id.ranks.describe(), result.error().message);
            if (node().reporter.release_after(result.error())) done(std::move(result));
            return;
        }
        node().timeline.add(control::Span::Kind::collective, began, result->size(), id.kind_name());
        if (log::enabled(log::Level::debug)) {
            log::debug("{} of {}: {} bytes from here, {} bytes in all, {:.3f} ms", id.kind_name(), id.ranks.describe(),
                       brought, result->size(), milliseconds(node().loop.now() - began));
        }
        done(std::move(result));
    });
}

// What the root brings back from meeting the other steps.
struct Tidings {
    std::optional<Error> error;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.error, m.data); }
};

// Three stages: our step gathers, its root meets the other steps' roots, and our step hears the result.
void gather_with_others(CollectiveId id, const std::map<StepId, RankSet>& everyone, const Bytes& data,
                        Callback<Bytes> done) {
    id.label += wire::encode(everyone).flatten().view();
    service::Meet meet{id.kind_name() + id.label, {}, {}};
    for (const auto& [step, ranks] : everyone) meet.steps.push_back(step);

    gather_own_step(id, data, [id, meet, done = std::move(done)](const Result<Bytes>& ours) mutable {
        if (!ours) return done(ours);
        // Also tells the watchdog that it is not our own ranks who are missing.
        const auto spread = [id, done, token = node().watchdog.watch(id.kind_name(), id.ranks)](const Bytes& tidings) {
            gather_own_step(id, tidings, [done, token](const Result<Bytes>& heard) {
                done(heard.and_then(wire::decode<Tidings>).and_then([](const Tidings& told) -> Result<Bytes> {
                    if (told.error) return Failure(*told.error);
                    return told.data;
                }));
            });
        };
        const Step& step = node().step;
        if (step.layout.nodes_of(id.ranks).front() != step.self) return spread({});
        meet.data = *ours;
        node().uplink.ask(meet, step.settings.timeout + 30s, [spread](const Result<Bytes>& all) {
            spread(wire::encode(all ? Tidings{{}, *all} : Tidings{all.error(), {}}).flatten());
        });
    });
}

void gather_across_steps(const CollectiveId& id, const Gathering& gathering, Callback<Bytes> done) {
    std::vector<StepId> steps;
    for (const auto& [step, ranks] : gathering.participants.others) steps.push_back(step);
    learn_of(steps, [id, gathering, done = std::move(done)](const Result<std::map<StepId, uint32_t>>& sizes) {
        if (!sizes) return done(failure_of(sizes));
        std::map<StepId, RankSet> everyone = gathering.participants.others;
        for (auto& [step, ranks] : everyone) {
            if (ranks.empty()) ranks = RankSet::all(sizes->at(step));
            if (!ranks.valid_for(sizes->at(step))) return done(fail(Errc::malformed, "no such rank"));
        }
        everyone[node().step.id] = id.ranks;
        gather_with_others(id, everyone, gathering.data, done);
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
    pending->token = node().watchdog.watch(id.kind_name(), id.ranks, Watchdog::Limit{limit, expire});
    return finish;
}

}  // namespace

Result<Participants> Participants::from(const pmix_proc_t* procs, size_t count) {
    const Step& step = node().step;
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

Result<Gathering> Gathering::from(CollectiveId::Kind kind, const pmix_proc_t* procs, size_t count,
                                  const InfoView& directives, const void* upcall_context) {
    auto participants = Participants::from(procs, count);
    if (!participants) return failure_of(participants);
    const bool incomplete = directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(PMIX_SUCCESS) != PMIX_SUCCESS ||
                            lacks_a_local_rank(participants->own, upcall_context);
    return Gathering{kind, std::move(*participants), {}, {}, timeout_in(directives), incomplete};
}

void gather(const Result<Gathering>& gathering, Callback<Bytes> done) {
    if (!gathering) return done(failure_of(gathering));
    const CollectiveId id{gathering->kind, gathering->participants.own, gathering->label};
    if (gathering->incomplete && !node().step.settings.fault_tolerant) return report_absent_rank(id);
    if (gathering->timeout) done = with_time_limit(id, *gathering->timeout, std::move(done));
    if (gathering->participants.others.empty()) return gather_own_step(id, gathering->data, std::move(done));
    gather_across_steps(id, *gathering, std::move(done));
}

}  // namespace pmix_custom::pmix
