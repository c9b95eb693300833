#include "coordinator/roll.h"

namespace pmix_custom {

std::optional<NodeId> Roll::node_of_link(NodeId link) const {
    if (link >= layout_.size()) return std::nullopt;
    const NodeId node = layout_.node_of(link);
    return members_[node].link.value_or(link) == link ? std::optional(node) : std::nullopt;
}

std::optional<NodeId> Roll::heard_from(NodeId link) {
    const auto node = node_of_link(link);
    if (node && !std::exchange(members_[*node].link, link)) ++heard_count_;
    return node;
}

void Roll::joined(NodeId node, control::Join join) {
    if (!std::exchange(members_.at(node).join, std::move(join))) ++joined_count_;
    answer_seekers(node);
}

void Roll::gone(NodeId node, const Error& fate) {
    if (!std::exchange(members_.at(node).fate, fate)) ++gone_count_;
    answer_seekers(node);
}

bool Roll::rank_ended(NodeId node, const control::RankState& state) {
    if (state.rank >= layout_.size() || layout_.node_of(state.rank) != node || ranks_[state.rank].ended) return false;
    ranks_[state.rank] = state;
    ranks_[state.rank].ended = true;
    ++members_[node].ranks_ended;
    return true;
}

void Roll::locate(NodeId node, Callback<std::vector<Address>> found) {
    if (node >= members_.size()) return found(fail(Errc::not_found, "the step has no node {}", node));
    members_[node].seekers.push_back(std::move(found));
    answer_seekers(node);
}

void Roll::answer_seekers(NodeId node) {
    Member& member = members_[node];
    if (!member.fate && !member.join) return;
    for (const auto& found : std::exchange(member.seekers, {})) {
        if (member.fate) {
            found(Failure(*member.fate));
        } else {
            found(member.join->addresses);
        }
    }
}

RankSet Roll::ranks_of(NodeId node) const {
    const auto ranks = layout_.ranks_on(node);
    return RankSet::of({ranks.begin(), ranks.end()});
}

}  // namespace pmix_custom
