#include "transport/fabric/fabric_link.h"

#include <algorithm>

#include "transport/fabric/fabric_transport.h"

namespace pmix_custom::fabric {
namespace {

using Kind = PacketHeader::Kind;

constexpr Duration probe_interval = 500ms;

void complete(const Outbox::Completions& completions, const Result<>& status) {
    for (const Callback<>& done : completions) done(status);
}

}  // namespace

FabricLink::FabricLink(FabricTransport& transport, LinkId id, RouteId route)
    : transport_(transport),
      id_(id),
      route_(route),
      outbox_(transport.fabric().max_block_bytes()),
      watch_(transport.loop().timer([this] { check_silence(); })) {
    transport_.add(id_, *this);
    if (!id_.dialler) return;
    Draft open(Kind::open);
    open.append(transport_.fabric().name());
    post(std::move(open));
    keep_watch();
}

FabricLink::~FabricLink() {  // NOLINT(bugprone-exception-escape)
    if (!ended_) let_go(!error_ && may_send_ > 0);
    if (!error_) error_ = Error{Errc::failed, "the link was dropped"};
    complete(outbox_.clear(), Failure(*error_));
}

void FabricLink::attach(FrameReceiver& receiver, Limits limits) {
    receiver_ = &receiver;
    limits_ = limits;
    inbox_.set_max_payload(limits.max_payload_bytes);
    transport_.loop().defer(lifetime_.guard([this] { receive(); }));
}

void FabricLink::send(const Frame& frame, Priority priority, Callback<> done) {
    if (const auto sendable = check_sendable(frame, priority, error_, closing_); !sendable) {
        if (done) done(sendable);
        return;
    }

    outbox_.push(frame, priority, std::move(done));
    if (outbox_.bytes() <= limits_.max_queued_bytes) return flush();

    // Dropping just this frame would leave a hole in an ordered stream. The failure is reported from the loop.
    error_ = Error{Errc::too_large, fmt::format("over {} bytes are waiting to be sent", limits_.max_queued_bytes)};
    transport_.loop().defer(lifetime_.guard([this] { receive(); }));
}

void FabricLink::close(CloseMode mode) {
    if (mode == CloseMode::soft) {
        closing_ = true;
        return flush();
    }
    receiver_ = nullptr;
    if (!ended_) end({Errc::failed, "the link was reset"});
}

void FabricLink::hear(Packet packet) {
    const PacketHeader header = packet.header;
    // While a packet of ours is unacknowledged, nothing else that the peer sends shows that the link works. The library
    // may have lost that packet, and the link would wait for ever.
    const bool moves_on = header.taken > acknowledged_ || header.taken + header.window > may_send_;
    const bool is_news = acknowledged_ == sent_ && header.kind != Kind::probe && header.kind != Kind::credit;
    if (moves_on || is_news || header.kind == Kind::ready || header.kind == Kind::unread) silence_ = {};
    if (header.taken > sent_) return break_off({Errc::malformed, "it acknowledged a packet that we never sent"});
    acknowledged_ = std::max(acknowledged_, header.taken);
    const bool was_connected = may_send_ > 0;
    may_send_ = std::max(may_send_, header.taken + header.window);

    switch (header.kind) {
        case Kind::data:
        case Kind::offer:
        case Kind::finish:
            if (auto added = inbox_.add(std::move(packet)); !added) return break_off(added.error());
            break;
        case Kind::ready:
            send_block(header.sequence, header.block);
            break;
        case Kind::probe:
            post(receiver_ == nullptr ? Kind::unread : Kind::credit);
            break;
        case Kind::reset:
            return break_off({Errc::failed, was_connected ? "the connection was reset" : "the connection was refused"});
        case Kind::open:
        case Kind::credit:
        case Kind::unread:
            break;
    }
    advance();
}

void FabricLink::break_off(Error reason) {
    if (!error_) error_ = std::move(reason);
    receive();
}

void FabricLink::post(Draft draft) {
    draft.header.to = id_.other_end();
    draft.header.taken = inbox_.taken();
    draft.header.window = inbox_.window();
    granted_ = inbox_.taken() + inbox_.window();
    transport_.fabric().send_packet(route_, std::move(draft).seal());
    transport_.poll_soon();
}

void FabricLink::flush() {
    if (error_) return;
    while (sent_ < may_send_) {
        auto draft = outbox_.next(sent_);
        if (!draft) break;
        ++sent_;
        post(std::move(*draft));
    }
    const Outbox::Completions sent = outbox_.take_finished();
    if (closing_ && !finished_ && outbox_.empty() && may_send_ > 0) send_finish();
    keep_watch();
    complete(sent, {});
}

void FabricLink::send_finish() {
    finished_ = true;
    Draft finish(Kind::finish);
    finish.header.sequence = sent_++;
    post(std::move(finish));
}

void FabricLink::send_block(uint64_t sequence, BlockTag tag) {
    Bytes block = outbox_.release_block(sequence);
    if (block.empty()) return;
    transport_.fabric().send_block(route_, tag, std::move(block), lifetime_.guard([this, sequence](Result<> sent) {
        if (!sent) return break_off(sent.error());
        silence_ = {};
        outbox_.block_sent(sequence);
        advance();
    }));
}

// Sends are completed first, since the frames that we then deliver may be answers to sends that should be complete by
// now.
void FabricLink::advance() {
    const auto alive = lifetime_.observe();
    flush();
    if (!alive.expired()) receive();
}

void FabricLink::receive() {
    const auto alive = lifetime_.observe();
    while (receiver_ != nullptr && !ended_) {
        Inbox::Parsed step = inbox_.next();
        if (!step) return end(step.error());

        if (auto* frame = std::get_if<Frame>(&*step)) {
            receiver_->on_frame(std::move(*frame));
            if (alive.expired()) return;
        } else if (auto* offer = std::get_if<Inbox::Offer>(&*step)) {
            if (!error_) expect_block(std::move(*offer));
        } else if (std::holds_alternative<Inbox::Finished>(*step) && (error_ || !outbox_.blocks_leaving())) {
            // The peer's finish can overtake the news that our last block has reached it, so that was waited for.
            // A peer that finished and then went away still closed in good order.
            if (error_ && error_->code == Errc::failed && outbox_.empty()) error_.reset();
            return end({Errc::closed, "the connection was closed"});
        } else if (error_) {
            return end(*error_);
        } else {
            break;
        }
    }
    if (ended_ || error_) return;
    grant_credit();
    keep_watch();
}

void FabricLink::expect_block(Inbox::Offer offer) {
    const uint64_t sequence = offer.sequence;
    const BlockTag tag = expected_[sequence] = random_number();
    transport_.fabric().expect_block(tag, std::move(offer.landing), lifetime_.guard([this, sequence](Result<> landed) {
        expected_.erase(sequence);
        if (!landed) return break_off(landed.error());
        silence_ = {};
        inbox_.block_landed(sequence);
        receive();
    }));

    Draft ready(Kind::ready);
    ready.header.sequence = sequence;
    ready.header.block = tag;
    post(std::move(ready));
}

// A credit is sent only if no other packet has carried the window. The first credit also tells a dialler that it was
// accepted.
void FabricLink::grant_credit() {
    if (inbox_.taken() + inbox_.window() - granted_ >= inbox_.window() / 2U) post(Kind::credit);
}

bool FabricLink::owed_an_answer() const {
    return may_send_ == 0 || acknowledged_ < sent_ || !outbox_.empty() || !inbox_.between_frames();
}

void FabricLink::keep_watch() {
    if (!watching_ && owed_an_answer()) {
        watching_ = true;
        watch_->start(probe_interval);
    }
}

// Many providers never report that a peer has died, so one that owes us an answer is asked for it. An idle link is
// silent. Counting ticks, not reading the clock, keeps a pause of our own from being held against the peer.
void FabricLink::check_silence() {
    watching_ = false;
    if (error_ || !owed_an_answer()) return;
    if (silence_ >= transport_.link_timeout()) {
        return break_off({Errc::timed_out, fmt::format("nothing got through for {} s", whole_seconds(silence_))});
    }
    silence_ += probe_interval;
    if (may_send_ > 0) post(Kind::probe);
    keep_watch();
}

// Tells the peer, and hears no more from it.
void FabricLink::let_go(bool orderly) {
    ended_ = true;
    watch_->cancel();
    transport_.remove(id_);
    if (!orderly || !outbox_.empty() || !expected_.empty()) {
        post(Kind::reset);
    } else if (!finished_) {
        send_finish();
    }
    for (const auto& [sequence, tag] : std::exchange(expected_, {})) transport_.fabric().forget_block(tag);
    inbox_ = {};
}

void FabricLink::end(Error reason) {
    if (!error_) error_ = std::move(reason);
    const Error first = *error_;
    let_go(first.code == Errc::closed);

    const auto alive = lifetime_.observe();
    complete(outbox_.clear(), Failure(first));
    if (!alive.expired() && receiver_ != nullptr) receiver_->on_closed(first);
}

}  // namespace pmix_custom::fabric
