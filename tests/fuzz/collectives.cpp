// One node's collectives, under any sequence of messages from its peers. Each join completes exactly once.
#include "collective/collectives.h"

#include <set>

#include "fuzz.h"
#include "sim/world/scheduler.h"

namespace pmix_custom {
namespace {

class Outsiders final : public FrameRouter {
public:
    void deliver_to(Recipient& recipient) override { recipient_ = &recipient; }
    void send(PeerId /*to*/, const Frame& /*frame*/, Priority /*priority*/, Callback<> done) override {
        if (done) done({});
    }
    void connect(PeerId /*to*/) override {}
    std::optional<Error> end_of(PeerId peer) const override {
        return gone_.contains(peer) ? std::optional(Error{Errc::lost, ""}) : std::nullopt;
    }
    void drop(PeerId peer, const Error& reason) override {
        if (gone_.insert(peer).second) recipient_->on_gone(peer, reason);
    }

    void say(PeerId from, Frame frame) {
        if (!gone_.contains(from)) recipient_->on_frame(from, std::move(frame));
    }

private:
    Recipient* recipient_ = nullptr;
    std::set<PeerId> gone_;
};

// Mostly well-formed, or the state machine would rarely be reached.
Frame collective_frame(uint8_t kind, const CollectiveId& id, uint8_t number, const Bytes& data) {
    using namespace collective;
    if (kind == 0) return frame_of(Offer{id, number});
    if (kind == 1) return frame_of(Ready{id});
    if (kind == 2) return frame_of(Contribution{id, data});
    if (kind == 3) return frame_of(Outcome{id, number, data});
    if (kind == 4) return frame_of(Piece{id, number, data});
    if (kind == 5) return frame_of(Probe{id});
    if (kind == 6) return frame_of(Broken{id, {}});
    return {number, 0, data};
}

}  // namespace

FUZZ(fuzz_collectives) {
    constexpr uint32_t nodes = 6;
    static const Layout layout = Layout::make({"a", "b", "c", "d", "e", "f"}, {0, 1, 2, 3, 4, 5}).value();
    const std::array<CollectiveId, 2> ids = {{{{}, RankSet::all(nodes), ""}, {{}, RankSet::of({1, 4}), ""}}};

    sim::Scheduler scheduler;
    sim::SimLoop loop(scheduler);
    Outsiders outsiders;
    Messenger messenger(loop, loop, outsiders);
    Collectives collectives(loop, loop, messenger, layout, fuzz::take_byte(input) % nodes, {2, 200, 4, 8, 5});

    std::vector<int> completions;
    while (!input.empty()) {
        const uint8_t action = fuzz::take_byte(input) % 12;
        const uint8_t who = fuzz::take_byte(input);
        const uint8_t number = fuzz::take_byte(input);
        const Bytes data(std::string(fuzz::take(input, fuzz::take_byte(input) % 40)));
        const CollectiveId& id = ids.at(who / 128);
        if (action < 8) {
            outsiders.say(peer_for_node(who % nodes), collective_frame(action, id, number, data));
        } else if (action < 11) {
            completions.push_back(0);
            collectives.join(id, data, [&, index = completions.size() - 1](const auto&) { ++completions[index]; });
        } else {
            collectives.probe({});
        }
    }
    // A round that is still open waits for some peer.
    for (NodeId node = 0; node < nodes; ++node) outsiders.drop(peer_for_node(node), {Errc::lost, ""});
    scheduler.run();
    for (const int count : completions) REQUIRE(count == 1);
}

}  // namespace pmix_custom
