// At most one link to each peer, made when first needed. A link that ends is not made again: frames may have been
// lost with it, and the step's failure is easier to explain than their absence.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/lifetime.h"
#include "peer/acceptor.h"
#include "peer/frame_router.h"
#include "protocol/link_status.h"

namespace pmix_custom {

class PeerTable final : public FrameRouter {
public:
    // Finds a peer's addresses. The error is `left` if it has finished; after `timed_out` we ask again while there is
    // something to send, since the waits that depend on it have deadlines of their own.
    using Locator = std::function<void(PeerId, Callback<std::vector<Address>>)>;

    struct Options {
        Identity self;
        uint32_t peer_count = 0;  // only peers numbered below this may dial us
        size_t max_strangers = 256;
        Limits limits;
        Duration connect_timeout = 60s;
        Locator locate;  // if empty, we never dial
        std::function<std::string(PeerId)> name_of = [](PeerId peer) { return std::to_string(number_of(peer)); };
    };

    PeerTable(Loop& loop, Transport& transport, Options options);
    ~PeerTable() override;

    void deliver_to(Recipient& recipient) override { recipient_ = &recipient; }
    void send(PeerId to, const Frame& frame, Priority priority, Callback<> done) override;
    void connect(PeerId to) override;
    std::optional<Error> fate_of(PeerId peer) const override;
    void drop(PeerId peer, const Error& reason) override;

    // Sends what is queued, says goodbye to everyone and waits, for at most `linger`, until they have heard it.
    void leave(Duration linger, Action done);

    std::vector<LinkStatus> status() const;

private:
    struct Peer;

    Peer& entry(PeerId id);
    void locate(Peer& peer);
    void dial(Peer& peer, const std::vector<Address>& addresses);
    void dial_failed(Peer& peer, const Error& reason);
    Result<handshake::Decision> decide(PeerId caller) const;
    void establish(Peer& peer, std::unique_ptr<Link> link);
    void hear(Peer& peer, Frame frame);
    void part(Peer& peer, const Error& reason);
    void check_left();

    Loop& loop_;
    Transport& transport_;
    Options options_;
    Recipient* recipient_ = nullptr;
    std::map<PeerId, std::unique_ptr<Peer>> peers_;  // entries are never removed
    size_t engaged_ = 0;                             // peers that are neither idle nor gone
    Acceptor acceptor_;
    std::unique_ptr<Timer> linger_;  // set once we are leaving
    Lifetime lifetime_;
};

}  // namespace pmix_custom
