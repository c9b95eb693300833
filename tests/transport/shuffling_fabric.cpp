// A fabric that takes every liberty that the interface allows, as adaptive routing would and loopback never does:
// packets, blocks and completions come in random order, and a death goes unreported.
#include <sys/eventfd.h>

#include <map>
#include <random>

#include "rig.h"
#include "transport/fabric/fabric_transport.h"

namespace pmix_custom::test {
namespace {

using namespace fabric;

struct FabricEnd {
    Fd doorbell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::vector<std::function<void(Events&)>> due;
    std::map<BlockTag, std::pair<Landing, Callback<>>> expected;
    bool dead = false;
    bool loses_next_packet = false;

    void schedule(std::function<void(Events&)> event) {
        if (dead) return;
        due.push_back(std::move(event));
        eventfd_write(doorbell.get(), 1);
    }
};

using Nodes = std::map<RouteId, FabricEnd>;

class ShufflingFabric final : public Fabric {
public:
    ShufflingFabric(Nodes& nodes, RouteId self) : nodes_(nodes), self_(self), node_(nodes[self]), random_(self) {}

    std::string scheme() const override { return "shuffled"; }
    std::string name() const override { return std::to_string(self_); }
    size_t max_block_bytes() const override { return 300'000; }

    Result<RouteId> connect(std::string_view name) override { return MUST(parse_number<RouteId>(name)); }
    void disconnect(RouteId /*route*/) override {}

    void send_packet(RouteId route, std::string packet) override {
        CHECK_LE(packet.size(), max_packet_bytes);
        if (std::exchange(nodes_.at(route).loses_next_packet, false)) return;
        if (!node_.dead) nodes_.at(route).schedule([packet](Events& events) { events.add_packet(packet); });
    }

    void send_block(RouteId route, BlockTag tag, Bytes block, Callback<> done) override {
        CHECK_LE(block.size(), max_block_bytes());
        if (node_.dead) return;
        FabricEnd& receiver = nodes_.at(route);
        receiver.schedule([&sender = node_, &receiver, tag, block, done](Events& events) {
            sender.schedule([done](Events& later) { later.completions.push_back({done, {}}); });
            const auto expected = receiver.expected.extract(tag);
            if (!expected) return;
            const auto& [landing, landed] = expected.mapped();
            CHECK_EQ(block.size(), landing.span.size());
            block.view().copy(landing.span.data(), landing.span.size());
            events.completions.push_back({landed, {}});
        });
    }

    void expect_block(BlockTag tag, Landing landing, Callback<> done) override {
        node_.expected[tag] = {std::move(landing), std::move(done)};
    }
    void forget_block(BlockTag tag) override { node_.expected.erase(tag); }

    Events poll() override {
        Events events;
        if (node_.due.empty()) return events;
        std::swap(node_.due[random_() % node_.due.size()], node_.due.back());
        const auto event = std::move(node_.due.back());
        node_.due.pop_back();
        event(events);
        return events;
    }

    int descriptor() const override { return node_.doorbell.get(); }

    NextPoll prepare_to_sleep() override {
        eventfd_t rings = 0;
        eventfd_read(descriptor(), &rings);
        return node_.due.empty() ? NextPoll::on_event : NextPoll::now;
    }

private:
    Nodes& nodes_;
    RouteId self_;
    FabricEnd& node_;
    std::mt19937 random_;
};

class ShufflingNetwork final : public Simulation {
public:
    std::unique_ptr<Transport> add_node(const TransportRequest& request) override {
        return std::make_unique<FabricTransport>(request, std::make_unique<ShufflingFabric>(nodes_, nodes_.size() + 1));
    }

    void kill_first_node() override {
        nodes_.begin()->second.dead = true;
        nodes_.begin()->second.due.clear();
    }

    void lose_a_packet_to_first_node() override { nodes_.begin()->second.loses_next_packet = true; }

private:
    Nodes nodes_;
};

}  // namespace

std::unique_ptr<Simulation> simulate_shuffling_fabric() {
    return std::make_unique<ShufflingNetwork>();
}

}  // namespace pmix_custom::test
