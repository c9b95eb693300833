// Typed notices and requests between numbered peers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/callbacks.h"
#include "base/result.h"
#include "io/frame.h"
#include "io/loop.h"
#include "protocol/link.h"
#include "protocol/message_type.h"

namespace pmix_custom {

// Carries frames between numbered peers, in order for each pair. PeerTable is the real one.
class FrameRouter {
public:
    // Neither call is made from inside send().
    class Recipient {
    public:
        virtual ~Recipient() = default;
        virtual void on_frame(PeerId from, Frame frame) = 0;

        // on_gone is called once per peer, after its last frame. The code is `left` or `lost`.
        virtual void on_gone(PeerId peer, const Error& reason) = 0;
    };

    virtual ~FrameRouter() = default;
    virtual void deliver_to(Recipient& recipient) = 0;

    // Sends as Link::send does, and connects if need be. A frame that is kept until an outage is over counts as sent.
    virtual void send(PeerId to, const Frame& frame, Priority priority, Callback<> done) = 0;

    // Makes the link ahead of need, or so as to learn of the peer's end.
    virtual void connect(PeerId to) = 0;

    // What on_gone said of the peer, if it has been called.
    virtual std::optional<Error> end_of(PeerId peer) const = 0;

    // Ends the link to a peer that broke the protocol, or is known to have gone. It counts as lost, unless it `left`.
    virtual void drop(PeerId peer, const Error& reason) = 0;
};

// Requests that await a reply, by tag. Each ends exactly once: by its reply, its deadline or its peer's end.
class Requests {
public:
    static constexpr size_t max_open = size_t{1} << 18U;

    // Deadlines are measured on `clock`, which may stand still while the job is suspended.
    Requests(Loop& loop, const Clock& clock, uint32_t last_tag = 0) : loop_(loop), clock_(clock), last_tag_(last_tag) {}

    // Returns a tag that is not in use, and never 0, which marks a notice. If too many are open, fails `done` instead.
    std::optional<uint32_t> open(PeerId peer, Duration timeout, Callback<Rope> done);

    // Does nothing for a request that has ended, or that went to another peer.
    void complete(PeerId peer, uint32_t tag, Result<Rope> outcome);
    void fail_all(PeerId peer, const Error& reason);

private:
    struct Request {
        TimePoint due;
        std::unique_ptr<Timer> timer;
        Callback<Rope> done;
    };

    void check_deadline(PeerId peer, uint32_t tag);

    Loop& loop_;
    const Clock& clock_;
    uint32_t last_tag_;
    std::map<std::pair<PeerId, uint32_t>, Request> open_;
};

// Typed notices and requests, over a router's frames. Each type of message has one handler: a second one throws.
// A notice has no reply; a request names its `Reply` type. Either may ask to be urgent.
template <class Message>
constexpr Priority priority_of() {
    if constexpr (requires { Message::priority; }) return Message::priority;
    return Priority::normal;
}

class Messenger final : private FrameRouter::Recipient {
public:
    using GoneHandler = std::function<void(PeerId, const Error&)>;

    Messenger(Loop& loop, const Clock& clock, FrameRouter& router);

    template <class Notice>
    void tell(PeerId to, const Notice& notice, Callback<> sent = {}) {
        const Frame frame = frame_of(notice);
        const Priority priority = priority_of<Notice>();
        send(to, frame, priority, std::move(sent));
    }

    // `done` may run before this returns.
    template <class Request>
    void ask(PeerId to, const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        send_request(to, frame_of(request), priority_of<Request>(), timeout,
                     [done = std::move(done)](const Result<Rope>& reply) {
                         done(reply.and_then(wire::decode_payload<typename Request::Reply>));
                     });
    }

    template <class Notice>
    void on(std::function<void(PeerId from, Notice)> handler) {
        route(Notice::type, [handler = std::move(handler)](PeerId from, const Frame& frame) {
            auto notice = wire::decode_payload<Notice>(frame.payload);
            if (notice) handler(from, std::move(*notice));
            return notice.has_value();
        });
    }

    // The handler may answer at any later time, even when the asker has gone.
    template <class Request>
    void serve(std::function<void(PeerId from, Request, Callback<typename Request::Reply>)> handler) {
        route(Request::type, [this, handler = std::move(handler)](PeerId from, const Frame& frame) {
            auto request = wire::decode_payload<Request>(frame.payload);
            if (!request) return false;
            handler(from, std::move(*request), [respond = responder(from, frame.tag)](const auto& reply) {
                respond(reply.map(wire::encode_payload<typename Request::Reply>));
            });
            return true;
        });
    }

    // Handlers run after the peer's open requests have failed.
    void on_gone(GoneHandler handler) { gone_handlers_.push_back(std::move(handler)); }
    std::optional<Error> end_of(PeerId peer) const { return router_.end_of(peer); }
    void connect(PeerId to) { router_.connect(to); }
    void drop(PeerId peer, const Error& reason) { router_.drop(peer, reason); }

private:
    using Route = std::function<bool(PeerId, const Frame&)>;  // false if the frame is malformed

    void route(MessageType type, Route handler);
    void send(PeerId to, const Frame& frame, Priority priority, Callback<> sent);
    void send_request(PeerId to, Frame frame, Priority priority, Duration timeout, Callback<Rope> done);
    Callback<Rope> responder(PeerId to, uint32_t tag);

    void on_frame(PeerId from, Frame frame) override;
    void on_gone(PeerId peer, const Error& reason) override;

    FrameRouter& router_;
    Requests requests_;
    std::map<uint16_t, Route> routes_;
    std::vector<GoneHandler> gone_handlers_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom
