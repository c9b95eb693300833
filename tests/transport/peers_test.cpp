// The handshake and the peer table, on top of each transport.
#include <deque>
#include <map>

#include "peer/peer_table.h"
#include "rig.h"

namespace pmix_custom::test {
namespace {

constexpr uint16_t test_type = 0x7000;

struct Node final : FrameRouter::Recipient {
    Node(Rig& rig, NodeId self, std::vector<std::vector<Address>>& directory, uint8_t secret = 1)
        : transport(rig.open()),
          table(rig.loop(), transport,
                {.self = {{}, peer_for_node(self), {secret}},
                 .peer_count = static_cast<uint32_t>(directory.size()),
                 .limits = generous,
                 .locate = [&directory](PeerId peer, const auto& found) { found(directory[node_of_peer(peer)]); }}) {
        directory[self] = transport.addresses();
        table.deliver_to(*this);
    }

    void on_frame(PeerId from, Frame frame) override { frames[node_of_peer(from)].push_back(std::move(frame)); }
    void on_gone(PeerId peer, const Error& reason) override { gone[node_of_peer(peer)] = reason; }

    std::map<NodeId, std::vector<Frame>> frames;
    std::map<NodeId, Error> gone;
    Transport& transport;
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
