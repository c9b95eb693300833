// What the coordinator knows of each node and rank, and its links to them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "job/layout.h"
#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "protocol/control.h"

namespace pmix_custom {

class StepState {
public:
    struct NodeState {
        std::optional<PeerId> link;  // its agent's number on the control link, once it has spoken
        std::optional<control::Join> join;
        std::optional<Error> end_reason;               // `left` or `lost`, once its agent has gone
        std::optional<control::LinkLost> undelivered;  // a link whose peer never got all that the agent owed it
        std::vector<Callback<std::vector<Address>>> waiters;
        uint32_t ranks_ended = 0;
        uint32_t ranks_unfinished = 0;  // that have neither finalized nor ended

        bool has_agent() const { return link && !end_reason; }
    };

    explicit StepState(const Layout& layout);

    // Nothing for a process that dials only to report.
    std::optional<NodeId> node_of_link(PeerId link) const;
    // Notes that an agent has spoken, and returns its node.
    std::optional<NodeId> heard_from(PeerId link);
    void joined(NodeId node, control::Join join);
    void gone(NodeId node, const Error& end_reason);
    void leaves_undelivered(NodeId node, control::LinkLost link) { nodes_.at(node).undelivered = std::move(link); }
    // False if the rank is not that node's, or its task has ended already.
    bool update(NodeId node, const RankState& state);

    void locate(NodeId node, Callback<std::vector<Address>> found);

    const NodeState& node(NodeId node) const;
    // As last reported. A rank's first connection is not reported.
    const RankState& rank(Rank rank) const;
    RankSet ranks_where(const std::function<bool(const RankState&)>& test) const;
    bool all_ended_on(NodeId id) const { return node(id).ranks_ended == layout_.ranks_on(id).size(); }
    bool all_ended() const { return ranks_ended_ == layout_.size(); }
    bool any_unfinished() const { return ranks_unfinished_ > 0; }

    uint32_t heard_count() const { return heard_count_; }  // those that have gone without a word too
    uint32_t joined_count() const { return joined_count_; }
    uint32_t gone_count() const { return gone_count_; }
    // How often a node or a rank has been looked at: the measure of the coordinator's work.
    uint64_t looks() const { return looks_; }

private:
    void answer_waiters(NodeId node);

    const Layout& layout_;
    std::vector<NodeState> nodes_;
    std::vector<RankState> ranks_;
    uint32_t heard_count_ = 0;
    uint32_t joined_count_ = 0;
    uint32_t gone_count_ = 0;
    uint32_t ranks_ended_ = 0;
    uint32_t ranks_unfinished_;
    mutable uint64_t looks_ = 0;
};

// The control links, by node.
class AgentLinks {
public:
    using Statuses = std::map<NodeId, control::NodeStatus>;

    AgentLinks(const Layout& layout, StepState& state, const PeerTable& table, Messenger& links)
        : layout_(layout), state_(state), table_(table), links_(links) {}

    template <class Notice>
    void on(std::function<void(NodeId node, Notice)> handler) {
        links_.on<Notice>([this, handler = std::move(handler)](PeerId link, Notice notice) {
            if (const auto node = state_.heard_from(link)) handler(*node, std::move(notice));
        });
    }

    template <class Request>
    void serve(std::function<void(NodeId node, Request, Callback<typename Request::Reply>)> handler) {
        links_.serve<Request>([this, handler = std::move(handler)](PeerId link, Request request, auto reply) {
            const auto node = state_.heard_from(link);
            if (!node) return reply(fail(Errc::refused, "only an agent may ask that"));
            handler(*node, std::move(request), std::move(reply));
        });
    }

    // False if that node's agent has not joined, or has gone.
    template <class Notice>
    bool tell(NodeId node, const Notice& notice) {
        if (!ready(node)) return false;
        links_.tell(*state_.node(node).link, notice);
        return true;
    }

    template <class Notice>
    void tell_all(const Notice& notice) {
        for (NodeId node = 0; node < layout_.node_count(); ++node) tell(node, notice);
    }

    template <class Request>
    void ask(NodeId node, const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        if (!ready(node)) return done(fail(Errc::not_found, "{} is not running the step", layout_.name_of(node)));
        links_.ask(*state_.node(node).link, request, timeout, std::move(done));
    }

    // Since when that node's agent has been without a connection to us, if it is.
    std::optional<Outage> outage_of(NodeId node) const {
        return state_.node(node).link ? table_.outage_of(*state_.node(node).link) : std::nullopt;
    }

    // The status of each node that answers in time.
    void inspect(std::function<void(const Statuses&)> done, control::Inspect request = {});

private:
    bool ready(NodeId node) const {
        return node < layout_.node_count() && state_.node(node).join && state_.node(node).has_agent();
    }

    const Layout& layout_;
    StepState& state_;
    const PeerTable& table_;
    Messenger& links_;
};

}  // namespace pmix_custom
