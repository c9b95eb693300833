#include "rig.h"
#include "transport/relay/relay_transport.h"

namespace pmix_custom::test {
namespace {

// Stands in for the coordinator: it passes packets on, and bounces those for a node that is gone.
class SimulatedRelay final : public Simulation {
public:
    explicit SimulatedRelay(Loop& loop) : loop_(loop) {}

    std::unique_ptr<Transport> add_node(const TransportRequest& /*request*/) override {
        const auto self = static_cast<NodeId>(nodes_.size());
        auto node = std::make_unique<RelayTransport>(loop_, self, [this, self](NodeId to, const RelayPacket& packet) {
            loop_.defer([this, self, to, packet] { pass_on(self, to, packet); });
        });
        nodes_.push_back(node.get());
        return node;
    }

    void kill_first_node() override { nodes_.front() = nullptr; }

private:
    void pass_on(NodeId from, NodeId to, const RelayPacket& packet) {
        if (nodes_.at(from) == nullptr) return;
        if (nodes_.at(to) == nullptr) return nodes_[from]->receive(to, packet.bounce());
        nodes_[to]->receive(from, packet);
    }

    Loop& loop_;
    std::vector<RelayTransport*> nodes_;
};

}  // namespace

std::unique_ptr<Simulation> simulate_relay(Loop& loop) {
    return std::make_unique<SimulatedRelay>(loop);
}

}  // namespace pmix_custom::test
