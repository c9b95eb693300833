// The contract of every transport. One test suite holds them all to it. Loop thread only.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/engine.h"
#include "io/frame.h"
#include "protocol/link.h"

namespace pmix_custom {

// A reliable, ordered, two-way channel of frames to one peer. It may still be connecting.
//
// Destroying a link ends it without a call to its receiver. Sends not yet complete fail, and the peer sees it close.
// It may be destroyed from any callback that it makes.
class Link {
public:
    virtual ~Link() = default;

    // Nothing is delivered until attach() is called. Call it again, from on_frame if you like, to hand the link over:
    // the very next frame goes to the new receiver under the new limits, and no byte is lost. A frame over the limit
    // ends the link with `too_large`, before anything is allocated for it.
    virtual void attach(FrameReceiver& receiver, Limits limits) = 0;

    // Never blocks, and never calls the receiver. `done`, if given, runs exactly once, perhaps before send returns:
    // with success once the network has taken the whole frame, else with the link's first error. Overfilling the
    // queue ends the link with `too_large`. An urgent payload has at most max_urgent_payload_bytes.
    virtual void send(const Frame& frame, Priority priority, Callback<> done) = 0;

    // Closes the link softly: later sends fail, queued ones leave, and both receivers then hear `closed`. The owner
    // bounds the wait. Ends the link at once: queued sends fail now, our receiver hears no more, and the peer's hears
    // an error.
    virtual void close(CloseMode mode) = 0;

    virtual size_t queued_bytes() const = 0;
};

// Makes links, which must not outlive it. It knows nothing of peers: the handshake accepts or rejects each one.
class Transport {
public:
    using AcceptHandler = std::function<void(std::unique_ptr<Link>)>;

    virtual ~Transport() = default;

    // Where others can reach us, best first.
    virtual std::vector<Address> addresses() const = 0;

    // The handler runs from the loop for each link that another side dials, even before that side has sent a frame.
    virtual void on_accept(AcceptHandler handler) = 0;

    // Returns at once. A failure to connect is either returned or reported to the link's receiver.
    virtual Result<std::unique_ptr<Link>> dial(const Address& address) = 0;
};

// The link of any transport that offers a byte stream.
class StreamLink final : public Link {
public:
    StreamLink(Loop& loop, std::unique_ptr<Stream> stream) : engine_(loop, std::move(stream)) {}

    void attach(FrameReceiver& receiver, Limits limits) override { engine_.attach(receiver, limits); }
    void send(const Frame& frame, Priority priority, Callback<> done) override {
        engine_.send(frame, priority, std::move(done));
    }
    void close(CloseMode mode) override { engine_.close(mode); }
    size_t queued_bytes() const override { return engine_.queued_bytes(); }

private:
    Engine engine_;
};

}  // namespace pmix_custom
