#include "coordinator/step_state.h"

namespace pmix_custom {

std::optional<NodeId> StepState::node_of_link(PeerId link) const {
    if (number_of(link) >= layout_.size()) return std::nullopt;
    const NodeId node = layout_.node_of(number_of(link));
    return nodes_[node].link.value_or(link) == link ? std::optional(node) : std::nullopt;
}

std::optional<NodeId> StepState::heard_from(PeerId link) {
    const auto node = node_of_link(link);
    if (node && !std::exchange(nodes_[*node].link, link)) ++heard_count_;
    return node;
}

void StepState::joined(NodeId node, control::Join join) {
    if (!std::exchange(nodes_.at(node).join, std::move(join))) ++joined_count_;
    answer_waiters(node);
}

void StepState::gone(NodeId node, const Error& fate) {
    if (!std::exchange(nodes_.at(node).fate, fate)) ++gone_count_;
    answer_waiters(node);
}

bool StepState::rank_ended(NodeId node, const RankState& state) {
    if (state.rank >= layout_.size() || layout_.node_of(state.rank) != node || ranks_[state.rank].ended) return false;
    ranks_[state.rank] = state;
    ranks_[state.rank].ended = true;
    ++nodes_[node].ranks_ended;
    return true;
}

void StepState::locate(NodeId node, Callback<std::vector<Address>> found) {
    if (node >= nodes_.size()) return found(fail(Errc::not_found, "the step has no node {}", node));
    nodes_[node].waiters.push_back(std::move(found));
    answer_waiters(node);
}

void StepState::answer_waiters(NodeId node) {
    NodeState& known = nodes_[node];
    if (!known.fate && !known.join) return;
    for (const auto& found : std::exchange(known.waiters, {})) {
        if (known.fate) {
            found(Failure(*known.fate));
        } else {
            found(known.join->addresses);
        }
    }
}

RankSet StepState::ranks_of(NodeId node) const {
    const auto ranks = layout_.ranks_on(node);
    return RankSet::of({ranks.begin(), ranks.end()});
}

}  // namespace pmix_custom
