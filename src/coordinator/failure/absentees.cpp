#include "coordinator/failure/absentees.h"

#include <algorithm>

namespace pmix_custom {
namespace {

const control::Wait* same_wait(const control::NodeStatus& status, const control::Wait& wait) {
    const auto found = std::find_if(status.waits.begin(), status.waits.end(), [&](const control::Wait& other) {
        return other.activity == wait.activity && other.ranks == wait.ranks;
    });
    return found == status.waits.end() ? nullptr : &*found;
}

}  // namespace

diagnosis::Absentees find_absentees(const Layout& layout, const StepState& state, const AgentLinks::Statuses& statuses,
                                    const control::Wait& wait) {
    diagnosis::Absentees absent;
    if (!wait.ranks.valid_for(layout.size())) return absent;
    std::vector<Rank> missing;
    for (const NodeId node : layout.nodes_of(wait.ranks)) {
        const StepState::NodeState& known = state.node(node);
        // Such a node is itself waiting, for the layout.
        if (known.reachable() && !known.join) continue;

        const auto status = statuses.find(node);
        if (status == statuses.end() && !known.fate) absent.silent_nodes.push_back(node);
        const control::Wait* there = status == statuses.end() ? nullptr : same_wait(status->second, wait);
        for (const Rank rank : layout.ranks_on(node)) {
            if ((there != nullptr ? there->missing_here : wait.ranks).contains(rank)) missing.push_back(rank);
        }
    }
    absent.ranks = RankSet::of(std::move(missing));
    return absent;
}

}  // namespace pmix_custom
