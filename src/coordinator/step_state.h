// What the coordinator knows of each node and rank.
#pragma once

#include <optional>
#include <vector>

#include "job/layout.h"
#include "protocol/control.h"

namespace pmix_custom {

class StepState {
public:
    struct NodeState {
        std::optional<PeerId> link;  // its agent's number on the control link, once it has spoken
        std::optional<control::Join> join;
        std::optional<Error> fate;
        std::vector<Callback<std::vector<Address>>> waiters;
        uint32_t ranks_ended = 0;

        bool reachable() const { return link && !fate; }
    };

    explicit StepState(const Layout& layout) : layout_(layout), nodes_(layout.node_count()), ranks_(layout.size()) {}

    // Nothing for a task hook, which speaks only to report.
    std::optional<NodeId> node_of_link(PeerId link) const;

    // Notes that an agent has spoken, and returns its node.
    std::optional<NodeId> heard_from(PeerId link);

    void joined(NodeId node, control::Join join);
    void gone(NodeId node, const Error& fate);

    // False if the rank is not that node's, or has ended already.
    bool rank_ended(NodeId node, const RankState& state);

    void locate(NodeId node, Callback<std::vector<Address>> found);

    const NodeState& node(NodeId node) const { return nodes_.at(node); }
    const RankState& rank(Rank rank) const { return ranks_.at(rank); }
    uint32_t heard_count() const { return heard_count_; }
    uint32_t joined_count() const { return joined_count_; }
    uint32_t gone_count() const { return gone_count_; }
    RankSet ranks_of(NodeId node) const;

private:
    void answer_waiters(NodeId node);

    const Layout& layout_;
    std::vector<NodeState> nodes_;
    std::vector<RankState> ranks_;  // those that have ended
    uint32_t heard_count_ = 0;
    uint32_t joined_count_ = 0;
    uint32_t gone_count_ = 0;
};

}  // namespace pmix_custom
