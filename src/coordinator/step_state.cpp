#include "coordinator/step_state.h"

#include "base/callbacks.h"

namespace pmix_custom {

StepState::StepState(const Layout& layout)
    : layout_(layout), nodes_(layout.node_count()), ranks_(layout.size()), ranks_unfinished_(layout.size()) {
    for (NodeId node = 0; node < layout.node_count(); ++node)
        nodes_[node].ranks_unfinished = static_cast<uint32_t>(layout.ranks_on(node).size());
    for (Rank rank = 0; rank < layout.size(); ++rank) ranks_[rank].rank = rank;
}

std::optional<NodeId> StepState::node_of_link(PeerId link) const {
    if (number_of(link) >= layout_.size()) return std::nullopt;
    const NodeId node = layout_.node_of(number_of(link));
    return nodes_[node].link.value_or(link) == link ? std::optional(node) : std::nullopt;
}

std::optional<NodeId> StepState::heard_from(PeerId link) {
    const auto node = node_of_link(link);
    if (node && !std::exchange(nodes_[*node].link, link) && !nodes_[*node].end_reason) ++heard_count_;
    return node;
}

void StepState::joined(NodeId node, control::Join join) {
    if (!std::exchange(nodes_.at(node).join, std::move(join))) ++joined_count_;
    answer_waiters(node);
}

void StepState::gone(NodeId node, const Error& end_reason) {
    if (nodes_.at(node).end_reason) return;
    nodes_[node].end_reason = end_reason;
    ++gone_count_;
    if (!nodes_[node].link) ++heard_count_;
    answer_waiters(node);
}

bool StepState::update(NodeId node, const RankState& state) {
    if (state.rank >= layout_.size() || layout_.node_of(state.rank) != node || ranks_[state.rank].ended) return false;
    const bool was_finished = std::exchange(ranks_[state.rank], state).finished();
    for (uint32_t* unfinished : {&nodes_[node].ranks_unfinished, &ranks_unfinished_})
        *unfinished = *unfinished + (was_finished ? 1 : 0) - (state.finished() ? 1 : 0);
    if (state.ended) {
        ++nodes_[node].ranks_ended;
        ++ranks_ended_;
    }
    return true;
}

void StepState::locate(NodeId node, Callback<std::vector<Address>> found) {
    if (node >= nodes_.size()) return found(fail(Errc::not_found, "the step has no node {}", node));
    nodes_[node].waiters.push_back(std::move(found));
    answer_waiters(node);
}

void StepState::answer_waiters(NodeId node) {
    NodeState& known = nodes_[node];
    if (!known.end_reason && !known.join) return;
    for (const auto& found : std::exchange(known.waiters, {})) {
        if (known.end_reason) {
            found(Failure(*known.end_reason));
        } else {
            found(known.join->addresses);
        }
    }
}

const StepState::NodeState& StepState::node(NodeId node) const {
    ++looks_;
    return nodes_.at(node);
}

const RankState& StepState::rank(Rank rank) const {
    ++looks_;
    return ranks_.at(rank);
}

RankSet StepState::ranks_where(const std::function<bool(const RankState&)>& test) const {
    looks_ += ranks_.size();
    std::vector<Rank> chosen;
    for (const RankState& state : ranks_) {
        if (test(state)) chosen.push_back(state.rank);
    }
    return RankSet::of(std::move(chosen));
}

void AgentLinks::inspect(std::function<void(const Statuses&)> done, control::Inspect request) {
    const auto statuses = std::make_shared<Statuses>();
    const auto answered = countdown(layout_.node_count(), [statuses, done = std::move(done)] { done(*statuses); });
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        const auto note = [statuses, answered, node](Result<control::NodeStatus> status) {
            if (status) statuses->emplace(node, std::move(*status));
            answered();
        };
        if (outage_of(node)) {
            answered();
        } else {
            ask(node, request, timing::inspection, note);
        }
    }
}

}  // namespace pmix_custom
