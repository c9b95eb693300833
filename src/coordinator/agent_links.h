// The control links, by node.
#pragma once

#include <functional>
#include <map>

#include "coordinator/step_state.h"
#include "peer/messenger.h"
#include "peer/peer_table.h"

namespace pmix_custom {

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
