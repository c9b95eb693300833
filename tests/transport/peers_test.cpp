// The handshake and the peer table, on top of each transport.
#include <deque>
#include <map>
#include <set>

#include "peer/peer_table.h"
#include "rig.h"

namespace pmix_custom::test {
namespace {

constexpr uint16_t test_type = 0x7000;

// Passes everything on, and can reset the links that it has made.
class Resettable final : public Transport {
public:
    explicit Resettable(Transport& real) : real_(real) {}

    std::vector<Address> addresses() const override { return real_.addresses(); }
    void on_accept(AcceptHandler handler) override {
        if (!handler) return real_.on_accept({});
        real_.on_accept(
            [this, handler](std::unique_ptr<Link> link) { handler(std::make_unique<Tapped>(*this, std::move(link))); });
    }
    Result<std::unique_ptr<Link>> dial(const Address& address) override {
        return real_.dial(address).map([this](std::unique_ptr<Link> link) -> std::unique_ptr<Link> {
            return std::make_unique<Tapped>(*this, std::move(link));
        });
    }

    // False if there was none.
    bool reset_a_link() {
        if (links_.empty()) return false;
        (*links_.begin())->reset();
        return true;
    }

private:
    struct Tapped final : Link {
        Tapped(Resettable& its_owner, std::unique_ptr<Link> link) : owner(its_owner), real(std::move(link)) {
            owner.links_.insert(this);
        }
        ~Tapped() override { owner.links_.erase(this); }

        void attach(FrameReceiver& to, Limits limits) override { real->attach(*(receiver = &to), limits); }
        void send(const Frame& frame, Priority priority, Callback<> done) override {
            real->send(frame, priority, std::move(done));
        }
        void close(CloseMode mode) override { real->close(mode); }
        size_t queued_bytes() const override { return real->queued_bytes(); }
        void reset() const {
            real->close(CloseMode::hard);
            receiver->on_closed({Errc::failed, "reset by the test"});
        }

        Resettable& owner;
        std::unique_ptr<Link> real;
        FrameReceiver* receiver = nullptr;
    };

    Transport& real_;
    std::set<Tapped*> links_;
};

struct Node final : FrameRouter::Recipient {
    Node(Rig& rig, NodeId self, std::vector<std::vector<Address>>& directory, uint8_t secret = 1)
        : transport(rig.open()),
          table(rig.loop(), transport,
                {.self = {{}, peer_for_node(self), {secret}},
                 .peer_count = static_cast<uint32_t>(directory.size()),
                 .limits = generous,
                 .dialling = secret == 1 ? PeerTable::Dialling::on_demand : PeerTable::Dialling::once,
                 .locate = [&directory](PeerId peer, const auto& found) { found(directory[node_of_peer(peer)]); }}) {
        directory[self] = transport.addresses();
        table.deliver_to(*this);
    }

    void on_frame(PeerId from, Frame frame) override { frames[node_of_peer(from)].push_back(std::move(frame)); }
    void on_gone(PeerId peer, const Error& reason) override { gone[node_of_peer(peer)] = reason; }

    std::map<NodeId, std::vector<Frame>> frames;
    std::map<NodeId, Error> gone;
    Resettable transport;
    PeerTable table;
};

TEST(peers_that_all_dial_each_other_at_once_lose_nothing) {
    constexpr NodeId count = 4;
    Rig rig;
    std::vector<std::vector<Address>> directory(count);
    std::deque<Node> nodes;
    for (NodeId id = 0; id < count; ++id) nodes.emplace_back(rig, id, directory);
    for (NodeId from = 0; from < count; ++from) {
        for (NodeId to = 0; to < count; ++to) {
            if (to == from) continue;
            nodes[from].table.send(peer_for_node(to), {test_type, 0, pattern(MiB, from)}, Priority::normal, {});
            nodes[from].table.send(peer_for_node(to), {test_type, 1, {}}, Priority::normal, {});
        }
    }
    for (NodeId to = 0; to < count; ++to) {
        for (NodeId from = 0; from < count; ++from) {
            if (to == from) continue;
            const std::vector<Frame>& frames = nodes[to].frames[from];
            RUN_UNTIL(rig, frames.size() >= 2 || !nodes[to].gone.empty());
            CHECK_EQ(frames.size(), 2);
            CHECK_EQ(frames[0].payload.flatten(), pattern(MiB, from));
            CHECK_EQ(frames[1].tag, 1);
        }
    }

    bool left = false;
    nodes[0].table.leave(10min, [&] { left = true; });
    RUN_UNTIL(rig, left);
    for (NodeId id = 1; id < count; ++id) CHECK_EQ(nodes[id].gone.at(0).code, Errc::left);
}

TEST(a_link_that_is_reset_resumes_with_nothing_lost_doubled_or_reordered) {
    constexpr uint32_t count = 60;
    const auto payload = [](uint32_t tag) { return pattern(tag % 3 == 0 ? MiB + tag : tag, tag); };
    const auto priority = [](uint32_t tag) { return urgent_if(tag % 3 == 1); };
    Rig rig;
    std::vector<std::vector<Address>> directory(2);
    std::deque<Node> nodes;
    for (const NodeId id : {0, 1}) nodes.emplace_back(rig, id, directory);

    int resets = 0;
    for (uint32_t tag = 0; tag < count; ++tag) {
        for (const NodeId id : {0, 1}) {
            nodes[id].table.send(peer_for_node(1 - id), {test_type, tag, payload(tag)}, priority(tag), {});
        }
        // With the newest frames still on their way, and by either end.
        if (tag % 10 != 9) continue;
        RUN_UNTIL(rig, nodes[0].frames[1].size() + 5 >= tag);
        resets += nodes[tag / 10 % 2].transport.reset_a_link() ? 1 : 0;
    }
    for (const NodeId id : {0, 1}) {
        const std::vector<Frame>& frames = nodes[id].frames[1 - id];
        RUN_UNTIL(rig, frames.size() >= count || !nodes[id].gone.empty());
        rig.run_for(50ms);
        CHECK_EQ(frames.size(), count);
        std::map<Priority, int64_t> last = {{Priority::normal, -1}, {Priority::urgent, -1}};
        for (const Frame& frame : frames) {
            CHECK_EQ(frame.came_as, priority(frame.tag));
            CHECK(std::exchange(last[frame.came_as], frame.tag) < frame.tag);
            CHECK_EQ(frame.payload.flatten(), payload(frame.tag));
        }
    }
    CHECK(resets >= 4);
}

TEST(a_wrong_secret_gets_nothing_through) {
    Rig rig;
    std::vector<std::vector<Address>> directory(3);
    Node host(rig, 0, directory), impostor(rig, 1, directory, 2), guest(rig, 2, directory);
    std::optional<Result<>> outcome;
    impostor.table.send(PeerId{0}, {test_type, 0, pattern(10)}, Priority::normal,
                        [&](Result<> sent) { outcome = std::move(sent); });
    RUN_UNTIL(rig, outcome);
    CHECK_CONTAINS(ERROR_OF(MUST(outcome)).message, "refused our handshake");
    CHECK(host.frames.empty() && host.gone.empty());

    guest.table.send(PeerId{0}, {test_type, 0, {}}, Priority::normal, {});
    RUN_UNTIL(rig, host.frames.contains(2));
}

TEST(an_address_that_is_not_the_transports_is_refused) {
    Rig rig;
    Transport& transport = rig.open();
    for (const char* address : {"", ":", "nonsense", "ucx:", "ucx:!", "ofi/tcp:", "other:AAAA"}) {
        set_context(address);
        CHECK(!ERROR_OF(transport.dial(address)).message.empty());
    }
}

}  // namespace
}  // namespace pmix_custom::test
