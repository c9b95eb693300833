// Typed notices and requests, over a router's frames. Each type of message has one handler: a second one throws.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/lifetime.h"
#include "peer/frame_router.h"
#include "peer/requests.h"
#include "protocol/message_type.h"

namespace pmix_custom {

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
                         done(reply.and_then(wire::decode<typename Request::Reply>));
                     });
    }

    template <class Notice>
    void on(std::function<void(PeerId from, Notice)> handler) {
        route(Notice::type, [handler = std::move(handler)](PeerId from, const Frame& frame) {
            auto notice = wire::decode<Notice>(frame.payload);
            if (notice) handler(from, std::move(*notice));
            return notice.has_value();
        });
    }

    // The handler may answer at any later time, even when the asker has gone.
    template <class Request>
    void serve(std::function<void(PeerId from, Request, Callback<typename Request::Reply>)> handler) {
        route(Request::type, [this, handler = std::move(handler)](PeerId from, const Frame& frame) {
            auto request = wire::decode<Request>(frame.payload);
            if (!request) return false;
            handler(from, std::move(*request), [respond = responder(from, frame.tag)](const auto& reply) {
                respond(reply.map(wire::encode<typename Request::Reply>));
            });
            return true;
        });
    }

    // Handlers run after the peer's open requests have failed.
    void on_gone(GoneHandler handler) { gone_handlers_.push_back(std::move(handler)); }
    std::optional<Error> fate_of(PeerId peer) const { return router_.fate_of(peer); }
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
