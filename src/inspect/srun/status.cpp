#include "inspect/srun/status.h"

#include "coordinator/failure/lateness.h"
#include "inspect/srun/stack_reports.h"

namespace pmix_custom {

StepStatus status_from(const Coordinator& coordinator, const AgentLinks::Statuses& nodes) {
    // Finding who is missing takes a pass over the ranks.
    constexpr size_t max_waits = 64;
    const Layout& layout = coordinator.plan().layout;
    StepStatus status{layout.encode(), nodes, {}, {}, {}, {}};
    for (NodeId node = 0; node < layout.node_count(); ++node) {
        const auto& end_reason = coordinator.state().node(node).end_reason;
        if (end_reason && end_reason->code == Errc::left) status.finished_nodes.push_back(node);
    }
    std::map<std::pair<Activity, RankSet>, uint32_t> longest;
    for (const auto& [node, there] : nodes) {
        for (const control::Wait& wait : there.waits) {
            uint32_t& waited_ms = longest[{wait.activity, wait.ranks}];
            waited_ms = std::max(waited_ms, wait.waited_ms);
        }
    }
    for (const auto& [what, waited_ms] : longest) {
        if (status.waits.size() == max_waits) break;
        const control::Wait wait{what.first, what.second, {}, waited_ms};
        status.waits.push_back({wait, find_absentees(layout, coordinator.state(), nodes, wait).ranks});
    }
    return status;
}

void serve_status(Coordinator& coordinator, Siblings& siblings, std::optional<ProcessId> parent) {
    siblings.messenger().serve<GetStatus>(
        [&coordinator, parent](PeerId, GetStatus request, Callback<StepStatus> reply) {
            const auto answer = [&coordinator, parent, request,
                                 reply = std::move(reply)](const AgentLinks::Statuses& nodes) {
                StepStatus status = status_from(coordinator, nodes);
                status.parent = parent;
                if (!request.with_stacks) return reply(std::move(status));
                collect_stacks(coordinator, nodes, [status, reply](const StackPicture& picture) mutable {
                    status.stacks = picture;
                    reply(std::move(status));
                });
            };
            coordinator.agents().inspect(answer, {.with_processes = true});
        });
}

}  // namespace pmix_custom
