#include "frame_network.h"

#include <list>

namespace pmix_custom::sim {

class FrameNetwork::Node final : public FrameRouter {
public:
    Node(FrameNetwork& network, NodeId id, const Layout& layout, const collective::Tuning& tuning)
        : network_(network),
          id_(id),
          messenger_(network.loop_, network.loop_, *this),
          collectives_(network.loop_, network.loop_, messenger_, layout, id, tuning) {}

    void deliver_to(Recipient& recipient) override { recipient_ = &recipient; }
    void connect(PeerId to) override { network_.timing_.connect(id_, node_of_peer(to)); }

    void send(PeerId to, const Frame& frame, Priority /*priority*/, Callback<> done) override {
        Node& target = *network_.nodes_.at(node_of_peer(to));
        target.incoming_[id_].push_back(frame);
        const auto sent = [done = std::move(done)] {
            if (done) done({});
        };
        network_.timing_.carry(id_, node_of_peer(to), frame, sent,
                               [&target, from = id_] { target.receive_oldest(from); });
    }

    std::optional<Error> end_of(PeerId peer) const override {
        const auto found = dropped_.find(peer);
        return found == dropped_.end() ? std::nullopt : std::optional(found->second);
    }

    void drop(PeerId peer, const Error& reason) override {
        const Error fate{Errc::lost, reason.message};
        if (dropped_.emplace(peer, fate).second) recipient_->on_gone(peer, fate);
    }

    Collectives& collectives() { return collectives_; }
    Messenger& messenger() { return messenger_; }

private:
    void receive_oldest(NodeId from) {
        std::list<Frame>& frames = incoming_.at(from);
        Frame frame = std::move(frames.front());
        frames.pop_front();
        if (frames.empty()) incoming_.erase(from);
        if (!dropped_.contains(peer_for_node(from))) recipient_->on_frame(peer_for_node(from), std::move(frame));
    }

    FrameNetwork& network_;
    NodeId id_;
    Recipient* recipient_ = nullptr;
    std::map<NodeId, std::list<Frame>> incoming_;
    std::map<PeerId, Error> dropped_;
    Messenger messenger_;
    Collectives collectives_;
};

FrameNetwork::FrameNetwork(Scheduler& scheduler, Timing& timing, const Layout& layout, const collective::Tuning& tuning)
    : loop_(scheduler), timing_(timing) {
    for (NodeId id = 0; id < layout.node_count(); ++id)
        nodes_.push_back(std::make_unique<Node>(*this, id, layout, tuning));
}

FrameNetwork::~FrameNetwork() = default;

Collectives& FrameNetwork::collectives(NodeId node) {
    return nodes_.at(node)->collectives();
}

Messenger& FrameNetwork::messenger(NodeId node) {
    return nodes_.at(node)->messenger();
}

}  // namespace pmix_custom::sim
