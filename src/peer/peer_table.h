// One link to each peer, made when first needed, and made again when its connection breaks.
//
// The table never gives up on a peer for its silence. It keeps what is to be sent, goes on dialling while there is
// any, and tells its owner how long that has lasted.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/callbacks.h"
#include "peer/messenger.h"
#include "peer/opening.h"
#include "protocol/link.h"

namespace pmix_custom {

// A time in which a link has not delivered. It ends when all that was owed has arrived, and not at a handshake.
struct Outage {
    TimePoint since;
    // When a dial or a connection last failed. A stopped process fails no dial, since its kernel answers.
    TimePoint last_failure;
    std::string reason;
    // The last failure was that of a connection which passed its handshake, and then broke without having delivered.
    bool stalls = false;

    // Whether the link has failed once more after both the outage and a wait on it had lasted for `limit`.
    bool has_held_up(TimePoint wait_began, Duration limit) const {
        return last_failure - std::max(since, wait_began) >= limit;
    }
};

class PeerTable final : public FrameRouter {
public:
    // Finds a peer's addresses, however long that takes. The error is `left` or `lost` if the peer has gone.
    using Locator = std::function<void(PeerId, Callback<std::vector<Address>>)>;

    enum class Dialling : uint8_t {
        // The first failure is the peer's end. For links within a host, and for a single report.
        once,
        // A broken link is resumed when it is needed. Only the locator can say that a peer has gone.
        on_demand,
        // A broken link is resumed at once. An orderly close without a goodbye is the peer's end, unless it is back in
        // a moment.
        always,
    };

    struct Options {
        Identity self;
        uint32_t peer_count = 0;  // only peers numbered below this may dial us
        size_t max_strangers = 256;
        Limits limits;  // max_queued_bytes also bounds what is kept for each peer
        Dialling dialling = Dialling::once;
        Duration link_timeout = 30s;  // after which the transport gives a silent connection up
        Locator locate;               // if empty, we never dial
        std::function<std::string(PeerId)> name_of = [](PeerId peer) { return std::to_string(number_of(peer)); };
    };

    PeerTable(Loop& loop, Transport& transport, Options options);
    ~PeerTable() override;

    void deliver_to(Recipient& recipient) override { recipient_ = &recipient; }
    void send(PeerId to, const Frame& frame, Priority priority, Callback<> done) override;
    void connect(PeerId to) override;
    std::optional<Error> end_of(PeerId peer) const override;
    void drop(PeerId peer, const Error& reason) override;

    // Connects to a peer that somebody waits for. An idle connection is put to the test now and then, since not every
    // transport notices silence by itself.
    void keep_in_touch(PeerId peer);
    std::optional<Outage> outage_of(PeerId peer) const;
    bool is_locating(PeerId peer) const;
    // The listener is told when a connection breaks.
    void on_break(Action action) { on_break_ = std::move(action); }

    // Says goodbye to everyone and waits, for at most `linger`, until they have all that we sent.
    void leave(Duration linger, Action done);
    void stop_lingering();

    std::vector<LinkStatus> status() const;

private:
    class Peer;

    Peer& entry(PeerId id);
    const Peer* find(PeerId id) const;
    Result<handshake::Decision> decide(PeerId caller, TimePoint greeted) const;
    void check_left();

    Loop& loop_;
    Transport& transport_;
    Options options_;
    Recipient* recipient_ = nullptr;
    Action on_break_;
    std::map<PeerId, std::unique_ptr<Peer>> peers_;  // entries are never removed
    size_t engaged_ = 0;                             // peers that are neither idle nor gone
    Acceptor acceptor_;
    std::unique_ptr<Timer> linger_;  // set once we are leaving
    Lifetime lifetime_;
};

}  // namespace pmix_custom
