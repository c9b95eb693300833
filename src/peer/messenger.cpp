#include "peer/messenger.h"

#include <algorithm>
#include <stdexcept>

namespace pmix_custom {

std::optional<uint32_t> Requests::open(PeerId peer, Duration timeout, Callback<Rope> done) {
    if (open_.size() >= max_open) {
        done(fail(Errc::too_large, "over {} requests are open. Wait for some before starting more", max_open));
        return std::nullopt;
    }
    do {
        ++last_tag_;
    } while (last_tag_ == 0 || open_.contains({peer, last_tag_}));

    const uint32_t tag = last_tag_;
    auto timer = loop_.timer([this, peer, tag] { check_deadline(peer, tag); });
    timer->start(timeout);
    open_.emplace(std::pair(peer, tag), Request{clock_.now() + timeout, std::move(timer), std::move(done)});
    return tag;
}

void Requests::check_deadline(PeerId peer, uint32_t tag) {
    const Request& request = open_.at({peer, tag});
    const Duration left = request.due - clock_.now();
    if (left > Duration::zero()) return request.timer->start(std::max<Duration>(left, 50ms));
    complete(peer, tag, fail(Errc::timed_out, "no reply in time"));
}

void Requests::complete(PeerId peer, uint32_t tag, Result<Rope> outcome) {
    auto request = open_.extract({peer, tag});
    if (request) request.mapped().done(std::move(outcome));
}

void Requests::fail_all(PeerId peer, const Error& reason) {
    std::vector<uint32_t> tags;
    for (auto at = open_.lower_bound({peer, 0}); at != open_.end() && at->first.first == peer; ++at) {
        tags.push_back(at->first.second);
    }
    for (const uint32_t tag : tags) complete(peer, tag, Failure(reason));
}

Messenger::Messenger(Loop& loop, const Clock& clock, FrameRouter& router) : router_(router), requests_(loop, clock) {
    router_.deliver_to(*this);
    route(MessageType::reply, [this](PeerId from, const Frame& frame) {
        requests_.complete(from, frame.tag, frame.payload);
        return true;
    });
    route(MessageType::refusal, [this](PeerId from, const Frame& frame) {
        const auto reason = wire::decode<Error>(frame.payload);
        if (reason) requests_.complete(from, frame.tag, Failure(*reason));
        return reason.has_value();
    });
}

void Messenger::route(MessageType type, Route handler) {
    if (!routes_.emplace(static_cast<uint16_t>(type), std::move(handler)).second) {
        throw std::logic_error(fmt::format("message {} has a handler already", static_cast<uint16_t>(type)));
    }
}

// An urgent message that is over the limit for urgent frames goes as a normal one, since it must still arrive. A long
// set of ranks is enough to make it that large.
void Messenger::send(PeerId to, const Frame& frame, Priority priority, Callback<> sent) {
    const bool may_overtake = frame.payload.size() <= max_urgent_payload_bytes;
    router_.send(to, frame, may_overtake ? priority : Priority::normal, std::move(sent));
}

void Messenger::send_request(PeerId to, Frame frame, Priority priority, Duration timeout, Callback<Rope> done) {
    const auto tag = requests_.open(to, timeout, std::move(done));
    if (!tag) return;
    frame.tag = *tag;
    send(to, frame, priority, lifetime_.guard([this, to, tag = *tag](const Result<>& sent) {
        if (!sent) requests_.complete(to, tag, failure_of(sent));
    }));
}

Callback<Rope> Messenger::responder(PeerId to, uint32_t tag) {
    return lifetime_.guard([this, to, tag](const Result<Rope>& reply) {
        if (tag == 0) return;  // A notice has no reply.
        const MessageType type = reply ? MessageType::reply : MessageType::refusal;
        const Frame frame{static_cast<uint16_t>(type), tag, reply ? *reply : wire::encode(reply.error())};
        router_.send(to, frame, Priority::normal, {});
    });
}

void Messenger::on_frame(PeerId from, Frame frame) {
    const auto found = routes_.find(frame.type);
    if (found == routes_.end()) {
        // The sender may be of a later release. Its request is refused, and its notice is dropped.
        responder(from, frame.tag)(
            fail(Errc::unsupported, "pmix_custom " PACKAGE_VERSION " does not serve request {} there", frame.type));
    } else if (!found->second(from, frame)) {
        router_.drop(from, {Errc::malformed, fmt::format("it sent a bad message of type {}", frame.type)});
    }
}

void Messenger::on_gone(PeerId peer, const Error& reason) {
    requests_.fail_all(peer, reason);
    for (const GoneHandler& handler : gone_handlers_) handler(peer, reason);
}

}  // namespace pmix_custom
