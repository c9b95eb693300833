// Carries frames between numbered peers, in order for each pair. PeerTable is the real one.
#pragma once

#include <optional>

#include "io/frame.h"
#include "protocol/peer_id.h"

namespace pmix_custom {

class FrameRouter {
public:
    // Neither call is made from inside send().
    class Recipient {
    public:
        virtual ~Recipient() = default;
        virtual void on_frame(PeerId from, Frame frame) = 0;

        // Once per peer, after its last frame. The code is `left` or `lost`.
        virtual void on_gone(PeerId peer, const Error& reason) = 0;
    };

    virtual ~FrameRouter() = default;
    virtual void deliver_to(Recipient& recipient) = 0;

    // As Link::send. It connects if need be. A frame that is kept until an outage is over counts as sent.
    virtual void send(PeerId to, const Frame& frame, Priority priority, Callback<> done) = 0;

    // Makes the link ahead of need, or so as to learn of the peer's end.
    virtual void connect(PeerId to) = 0;

    // What on_gone said of the peer, if it has been called.
    virtual std::optional<Error> fate_of(PeerId peer) const = 0;

    // Ends the link to a peer that broke the protocol, or is known to have gone. It counts as lost, unless it `left`.
    virtual void drop(PeerId peer, const Error& reason) = 0;
};

}  // namespace pmix_custom
