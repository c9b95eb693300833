#include "coordinator/failure/evidence.h"

#include <csignal>

#include "base/text.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {
namespace {

using control::MemoryKill;
using Role = control::Findings::Role;

// What follows "was killed".
std::string at_limit(const MemoryKill& kill) {
    if (kill.limit == MemoryKill::Level::node) {
        return kill.limit_mib == 0 ? "because its node ran out of memory"
                                   : fmt::format("at its node's memory limit of {} MiB", kill.limit_mib);
    }
    return fmt::format("at the {}'s memory limit of {} MiB", kill.limit == MemoryKill::Level::job ? "job" : "step",
                       kill.limit_mib);
}

std::string use_and_advice(const MemoryKill& kill, size_t victims) {
    if (kill.limit == MemoryKill::Level::node)
        return "Run fewer ranks on each node, or ask the administrator what else is using its memory.";
    if (kill.files_mib > kill.limit_mib / 2) {
        return fmt::format(
            "Files in memory, as in /dev/shm, take about {} MiB of that. Remove them, or ask for more with --mem.",
            kill.files_mib);
    }
    std::string use = fmt::format("{} about {} MiB", victims == 1 ? "It had" : "Together they had", kill.freed_mib);
    if (kill.survivors == 1) use += fmt::format(", and the other rank there about {} MiB", kill.survivors_mib);
    if (kill.survivors > 1) {
        use += fmt::format(", and the {} others there about {} MiB each", kill.survivors,
                           (kill.survivors_mib + kill.survivors / 2) / kill.survivors);
    }
    constexpr uint64_t far_more = 4;
    const bool stands_out = victims == 1 && kill.freed_mib > kill.limit_mib / 2 &&
                            uint64_t{kill.freed_mib} * kill.survivors > far_more * kill.survivors_mib;
    return use + (stands_out ? ". Look at why that rank takes so much more." : ". Ask for more with --mem.");
}

FailureKind kind_of(const MemoryKill& kill) {
    return kill.limit == MemoryKill::Level::node ? FailureKind::node_memory : FailureKind::memory;
}

}  // namespace

// A wrapped rank is examined twice, when its program goes and when its task does.
void Evidence::add(const control::Findings& findings) {
    if (!died_with_memory_kill(findings.rank) || findings.role == Role::victim) deaths_[findings.rank] = findings;
}

bool Evidence::died_with_memory_kill(Rank rank) const {
    const auto found = deaths_.find(rank);
    if (found == deaths_.end() || !found->second.memory || found->second.role == Role::bystander) return false;
    // A wrapper may have passed on the status since.
    const RankState& state = state_.rank(rank);
    return !state.program_end() || state.signal() == SIGKILL;
}

Cause Evidence::out_of_memory(const control::Findings& first) const {
    const MemoryKill& kill = first.memory.value();
    const NodeId node = layout_.node_of(first.rank);
    std::vector<Rank> ranks;
    size_t victims_there = 0;
    for (const auto& [rank, findings] : deaths_) {
        if (!died_with_memory_kill(rank) || state_.rank(rank).signal() != SIGKILL) continue;
        ranks.push_back(rank);
        victims_there += layout_.node_of(rank) == node ? 1 : 0;
    }
    const RankSet victims = RankSet::of(std::move(ranks));
    const std::string message = fmt::format(
        "{} {} killed {}. {}{}", layout_.describe(victims), victims.size() == 1 ? "was" : "were", at_limit(kill),
        victims_there == victims.size() ? "" : fmt::format("On {}: ", layout_.name_of(node)),
        use_and_advice(kill, victims_there));
    return {message, 128 + SIGKILL, layout_.nodes_of(victims), {kind_of(kill), victims, SIGKILL}};
}

Cause Evidence::explain(Cause cause, std::optional<Rank> subject) const {
    const auto found = subject ? deaths_.find(*subject) : deaths_.end();
    if (cause.message.empty() || !cause.is_recorded || found == deaths_.end()) return cause;
    const auto& [rank, findings] = *found;
    const std::optional<int> signal = state_.rank(rank).signal();
    if (signal && died_with_memory_kill(rank)) return out_of_memory(findings);

    const std::string& node = layout_.name_of(layout_.node_of(rank));
    if (const auto& kill = findings.memory; kill && !signal) {
        cause.message += fmt::format(" At that moment, a process of the step on {} was killed {}. {}", node,
                                     at_limit(*kill), use_and_advice(*kill, 1));
        cause.record.kind = kind_of(*kill);
    } else if (const auto& full = findings.full_directory; full && !(signal && diagnosis::may_be_sent(*signal))) {
        cause.message +=
            fmt::format(" On {}, {} is full: it has {} MiB free.", node, printable(full->what, 300), full->free_mib);
        if (full->is_nodes) cause.record.kind = FailureKind::disk;
    }
    return cause;
}

std::string Evidence::notice_for(Rank rank, const MemoryKill& kill) const {
    return fmt::format("a program of {} was killed {}. {}", layout_.describe(rank), at_limit(kill),
                       use_and_advice(kill, 1));
}

}  // namespace pmix_custom
