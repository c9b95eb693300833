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
        std::optional<Error> fate;                     // `left` or `lost`, once its agent has gone
        std::optional<control::LinkLost> undelivered;  // a link whose peer never got all that the agent owed it
        std::vector<Callback<std::vector<Address>>> waiters;
        uint32_t ranks_ended = 0;

        bool has_agent() const { return link && !fate; }
    };

    explicit StepState(const Layout& layout);

    // Nothing for a process that dials only to report.
    std::optional<NodeId> node_of_link(PeerId link) const;
    // Notes that an agent has spoken, and returns its node.
    std::optional<NodeId> heard_from(PeerId link);
    void joined(NodeId node, control::Join join);
    void gone(NodeId node, const Error& fate);
    void leaves_undelivered(NodeId node, control::LinkLost link) { nodes_.at(node).undelivered = std::move(link); }
    // False if the rank is not that node's, or its task has ended already.
    bool update(NodeId node, const RankState& state);

    void locate(NodeId node, Callback<std::vector<Address>> found);

    const NodeState& node(NodeId node) const { return nodes_.at(node); }
    // As last reported. A rank's first connection is not.
    const RankState& rank(Rank rank) const { return ranks_.at(rank); }
    RankSet ranks_where(const std::function<bool(const RankState&)>& test) const;
    // Those on `node` that have neither finalized nor ended.
    RankSet unfinished_on(NodeId node) const;
    bool all_ended_on(NodeId node) const { return nodes_.at(node).ranks_ended == layout_.ranks_on(node).size(); }

    uint32_t heard_count() const { return heard_count_; }  // those that have gone without a word too
    uint32_t joined_count() const { return joined_count_; }
    uint32_t gone_count() const { return gone_count_; }

private:
    void answer_waiters(NodeId node);

    const Layout& layout_;
    std::vector<NodeState> nodes_;
    std::vector<RankState> ranks_;
    uint32_t heard_count_ = 0;
    uint32_t joined_count_ = 0;
    uint32_t gone_count_ = 0;
};

}  // namespace pmix_custom
