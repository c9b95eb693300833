#include "pmix/gathering.h"

#include <set>

#include "base/log.h"

namespace pmix_custom::pmix {
namespace {

// libpmix counts a client that finalizes as lost to the collectives that are open at that moment.
void report_absent_rank(const CollectiveId& id) {
    // A rank that died is reported by other means, and the step ends. Should it not, the watchdog has the last word.
    static const Watchdog::Token last_resort = node().watchdog.watch(id.kind_name(), id.ranks);
    const RankSet gone = node().roster.select(
        id.ranks, [](const auto& state) { return state.stage == control::Stage::finalized; });
    if (!gone.empty()) node().reporter.stranded({gone.ranges().front().first, id.kind_name()});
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
                                  const InfoView& directives) {
    auto participants = Participants::from(procs, count);
    if (!participants) return failure_of(participants);
    const bool incomplete = directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(PMIX_SUCCESS) != PMIX_SUCCESS;
    return Gathering{kind, std::move(*participants), {}, {}, timeout_in(directives), incomplete};
}

void gather(const Gathering& gathering, Callback<Bytes> done) {
    const CollectiveId id{gathering.kind, gathering.participants.own, gathering.label};
    struct Pending {
        Callback<Bytes> done;
        Watchdog::Token token;

        void finish(Result<Bytes> result) {
            token.reset();
            if (done) std::exchange(done, {})(std::move(result));
        }
    };
    const auto pending = std::make_shared<Pending>(Pending{std::move(done), {}});
    if (gathering.timeout) {
        const auto expire = [pending] { pending->finish(fail(Errc::timed_out, "PMIX_TIMEOUT")); };
        pending->token = node().watchdog.watch(id.kind_name(), id.ranks, Watchdog::Limit{*gathering.timeout, expire});
    }
    if (gathering.incomplete && !node().step.settings.fault_tolerant) {
        return report_absent_rank(id);
    }
    if (!gathering.participants.others.empty()) return pending->finish(fail(Errc::unsupported, "another step"));

    const TimePoint began = node().loop.now();
    node().collectives.join(id, gathering.data, [=, brought = gathering.data.size()](Result<Bytes> result) {
        if (!result) {
            log::error("a {} of {} failed: {}", id.kind_name(), id.ranks.describe(), result.error().message);
            if (!node().reporter.release_after(result.error())) return;
        } else if (log::enabled(log::Level::debug)) {
            log::debug("{} of {}: {} bytes from here, {} bytes in all, {:.3f} ms", id.kind_name(), id.ranks.describe(),
                       brought, result->size(), milliseconds(node().loop.now() - began));
        }
        pending->finish(std::move(result));
    });
}

}  // namespace pmix_custom::pmix
