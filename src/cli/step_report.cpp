#include "cli/step_report.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace pmix_custom::cli {
namespace {

std::string_view state_of(const RankState& rank) {
    if (rank.stage == Stage::finalized) return "finalized";
    if (rank.died()) return "died";
    if (rank.stage == Stage::connected) return "connected";
    return rank.ended ? "exited" : "launched";
}

bool add_running_node(StepReport& report, NodeId id, const control::NodeStatus& status) {
    if (id >= report.nodes.size()) return false;
    StepReport::Node& node = report.nodes[id];
    node.state = "running";
    node.transport = to_string(status.transport);
    node.libpmix_is_stuck = status.libpmix_is_stuck;
    node.is_held = !status.observed.holds.all().empty();
    for (LinkStatus link : status.links) {
        if (node_of_peer(link.peer) >= report.nodes.size()) return false;
        node.links.push_back(link);
    }
    for (const RankState& rank : status.ranks) {
        if (rank.rank >= report.tasks.size()) return false;
        report.tasks[rank.rank] = {state_of(rank), rank.pid == 0 ? std::nullopt : std::optional(rank.pid)};
    }
    if (!status.observed.holds.valid_for(report.layout.size())) return false;
    report.holds.add(status.observed.holds);
    report.of_launcher |= status.observed.of_launcher;
    for (const Crowding& crowding : status.observed.crowdings) {
        if (!crowding.ranks.valid_for(report.layout.size())) return false;
        report.crowdings.push_back(crowding);
    }
    for (const control::ProcessUse& process : status.observed.processes) {
        if (process.rank >= report.tasks.size()) return false;
        report.tasks[process.rank].process = process;
    }
    return true;
}

bool add_finished_node(StepReport& report, NodeId id) {
    if (id >= report.nodes.size()) return false;
    if (std::exchange(report.nodes[id].state, "finished") == "finished") return true;
    for (const Rank rank : report.layout.ranks_on(id)) report.tasks[rank].state = "ended";
    return true;
}

bool add_wait(StepReport& report, OpenWait open) {
    if (!open.wait.ranks.valid_for(report.layout.size()) || !open.missing.valid_for(report.layout.size())) return false;
    report.waits.push_back(std::move(open));
    return true;
}

}  // namespace

Result<StepReport> StepReport::make(StepId id, const StepStatus& status) {
    auto layout = Layout::decode(status.layout);
    if (!layout) return failure_of(layout);
    StepReport report{id, std::move(*layout), {}, {}, {}, status.parent, status.stacks};
    report.tasks.resize(report.layout.size());
    for (const std::string& name : report.layout.node_names()) report.nodes.emplace_back().name = printable(name, 255);

    bool valid = !status.stacks || status.stacks->valid_for(report.layout.size());
    for (const NodeId node : status.finished_nodes) valid = valid && add_finished_node(report, node);
    for (const auto& [node, answer] : status.nodes) valid = valid && add_running_node(report, node, answer);
    for (const OpenWait& wait : status.waits) valid = valid && add_wait(report, wait);
    if (!valid) return fail(Errc::malformed, "its answer does not fit its layout");
    return report;
}

std::string_view StepReport::state_name(const control::ProcessUse& process) {
    switch (process.state) {
        case 'R':
            return "running";
        case 'D':
            return "uninterruptible";
        case 'T':
            return "stopped";
        case 't':
            return "traced";
        case 'Z':
            return "ended";
        default:
            return "sleeping";
    }
}

RankSet StepReport::ranks_in(std::string_view state) const {
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < tasks.size(); ++rank) {
        if (tasks[rank].state == state) ranks.push_back(rank);
    }
    return RankSet::of(std::move(ranks));
}

std::string StepReport::describe(const RankSet& ranks) const {
    return describe_tasks(layout, ranks, of_launcher);
}

std::optional<StepReport::Odd> StepReport::odd_one() const {
    const auto of = [this](const auto& group) {
        const Rank rank = group.ranks.ranges().front().first;
        const std::string& node = nodes[layout.node_of(rank)].name;
        // The user may be root, who will paste the command into a shell.
        const bool is_plain = std::ranges::all_of(node, [](unsigned char letter) {
            return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
        });
        return Odd{rank, group.pid,
                   fmt::format("srun --jobid={} --overlap --mpi=none -N1 -n1 -w {} --pty gdb -p {}", id.job,
                               is_plain ? node : "NODE", group.pid)};
    };
    // A rank on a node that is not held may be the one that the others wait for.
    const bool all_are_held =
        std::ranges::all_of(nodes, [](const Node& node) { return node.state == "finished" || node.is_held; });
    if (all_are_held && holds.all().size() > 1) return of(holds.all().front());
    if (!stacks) return std::nullopt;
    const auto& groups = stacks->groups();
    // A rank's main thread may only wait for the thread that has the MPI call.
    for (const bool is_main : {true, false}) {
        std::vector<const StackGroup*> seen;
        for (const StackGroup& group : groups) {
            if (group.pid != 0 && group.is_main_thread == is_main && group.doing != StackGroup::Doing::idle)
                seen.push_back(&group);
        }
        const auto differs = [&](const StackGroup* other) {
            return other->ranks != seen.front()->ranks || other->count != seen.front()->count;
        };
        if (std::ranges::any_of(seen, differs)) return of(*seen.front());
    }
    return std::nullopt;
}

}  // namespace pmix_custom::cli
