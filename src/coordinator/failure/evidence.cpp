#include "coordinator/failure/evidence.h"

#include <csignal>

#include "base/text.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {
namespace {

using control::MemoryKill;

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
    return use + ". Ask for more with --mem.";
}

FailureKind kind_of(const MemoryKill& kill) {
    return kill.limit == MemoryKill::Level::node ? FailureKind::node_memory : FailureKind::memory;
}

}  // namespace

void Evidence::add(NodeId node, const control::Findings& findings) {
    control::Findings& known = nodes_[node];
    if (findings.memory) known.memory = findings.memory;
    if (findings.full_directory) known.full_directory = findings.full_directory;
}

// On an old kernel we may not know how it ended, and behind a wrapper only that it has vanished.
bool Evidence::was_killed_for_memory(const RankState& rank) const {
    const auto node = nodes_.find(layout_.node_of(rank.rank));
    const bool may_be_killed = rank.program_end() ? diagnosis::signal_of(rank) == SIGKILL : rank.died();
    return node != nodes_.end() && node->second.memory && may_be_killed;
}

Cause Evidence::out_of_memory(NodeId node) const {
    const MemoryKill& kill = nodes_.at(node).memory.value();
    const RankSet victims = state_.ranks_where([this](const RankState& rank) { return was_killed_for_memory(rank); });
    const auto there = layout_.ranks_on(node);
    const auto victims_there = std::ranges::count_if(there, [&](Rank rank) { return victims.contains(rank); });
    const bool one_node = static_cast<size_t>(victims_there) == victims.size();
    const std::string message =
        fmt::format("{} {} killed {}. {}{}", layout_.describe(victims), victims.size() == 1 ? "was" : "were",
                    at_limit(kill), one_node ? "" : fmt::format("On {}: ", layout_.name_of(node)),
                    use_and_advice(kill, static_cast<size_t>(victims_there)));
    return {message, 128 + SIGKILL, layout_.nodes_of(victims), {kind_of(kill), victims, SIGKILL}};
}

Cause Evidence::explain(Cause cause, std::optional<Rank> subject) const {
    if (cause.message.empty() || nodes_.empty()) return cause;
    const NodeId home = subject ? layout_.node_of(*subject) : nodes_.begin()->first;
    if (subject && was_killed_for_memory(state_.rank(*subject))) return out_of_memory(home);

    const auto& [node, findings] = nodes_.contains(home) ? *nodes_.find(home) : *nodes_.begin();
    if (const auto& kill = findings.memory) {
        cause.message += fmt::format(" Before that, a process of the step on {} was killed {}. {}",
                                     layout_.name_of(node), at_limit(*kill), use_and_advice(*kill, 1));
        cause.record.kind = kind_of(*kill);
    } else if (const auto& full = findings.full_directory) {
        cause.message += fmt::format(" On {}, {} is full: it has {} MiB free.", layout_.name_of(node),
                                     printable(full->what, 300), full->free_mib);
        cause.record.kind = FailureKind::disk;
    }
    return cause;
}

std::string Evidence::notice_for(Rank rank, const MemoryKill& kill) const {
    return fmt::format("a program of {} was killed {}. {}", layout_.describe(rank), at_limit(kill),
                       use_and_advice(kill, 1));
}

}  // namespace pmix_custom
