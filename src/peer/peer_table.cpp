#include "peer/peer_table.h"

#include "io/chunk.h"
#include "peer/dialler.h"

namespace pmix_custom {
namespace {

using handshake::Goodbye;

void say_goodbye(Link& link) {
    link.send(frame_of(Goodbye{}), Priority::normal, {});
    link.close(CloseMode::soft);
}

}  // namespace

struct PeerTable::Peer final : FrameReceiver {
    enum class State : uint8_t { idle, locating, dialling, awaited, linked, gone };

    struct Waiting {
        Frame frame;
        Priority priority = Priority::normal;
        Callback<> done;
    };

    Peer(PeerTable& owner, PeerId number) : table(owner), id(number) {}

    void on_frame(Frame frame) override { table.hear(*this, std::move(frame)); }
    void on_closed(const Error& reason) override { table.part(*this, {Errc::lost, reason.message}); }

    bool engaged() const { return state != State::idle && state != State::gone; }
    void become(State next) {
        table.engaged_ -= engaged() ? 1 : 0;
        state = next;
        table.engaged_ += engaged() ? 1 : 0;
    }

    void send_now(const Frame& frame, Priority priority, Callback<> done) {
        if (!link) {
            if (done) done(Failure(fate));
            return;
        }
        sent_bytes += frame.payload.size();
        link->send(frame, priority, std::move(done));
    }

    void close(const Error& reason) {
        fate = reason;
        become(State::gone);
        dialler.reset();
        patience.reset();
        link.reset();
        waiting_bytes = 0;
        for (const Waiting& send : std::exchange(waiting, {})) {
            if (send.done) send.done(Failure(reason));
        }
    }

    const char* state_name() const {
        if (state == State::gone) return fate.code == Errc::left ? "left" : "lost";
        return state == State::linked ? "connected" : state == State::idle ? "idle" : "connecting";
    }

    PeerTable& table;
    PeerId id;
    State state = State::idle;
    TimePoint since;
    std::vector<Waiting> waiting;  // for the link
    size_t waiting_bytes = 0;
    std::unique_ptr<Dialler> dialler;
    std::unique_ptr<Timer> patience;
    std::unique_ptr<Link> link;
    Error fate;
    uint64_t sent_bytes = 0;
    uint64_t received_bytes = 0;
};

PeerTable::PeerTable(Loop& loop, Transport& transport, Options options)
    : loop_(loop),
      transport_(transport),
      options_(std::move(options)),
      acceptor_(
          loop, options_.self, options_.max_strangers, [this](PeerId caller) { return decide(caller); },
          [this](PeerId caller, std::unique_ptr<Link> link) { establish(entry(caller), std::move(link)); }) {
    transport_.on_accept([this](std::unique_ptr<Link> link) { acceptor_.greet(std::move(link)); });
}

PeerTable::~PeerTable() {
    transport_.on_accept({});
    for (const auto& [id, peer] : peers_) peer->close({Errc::failed, "we are shutting down"});
}

PeerTable::Peer& PeerTable::entry(PeerId id) {
    auto& peer = peers_[id];
    if (!peer) {
        peer = std::make_unique<Peer>(*this, id);
        peer->since = loop_.now();
    }
    return *peer;
}

void PeerTable::send(PeerId to, const Frame& frame, Priority priority, Callback<> done) {
    const auto refuse = [&](const Error& reason) {
        if (done) done(Failure(reason));
    };
    Peer& peer = entry(to);
    if (peer.state == Peer::State::gone) return refuse(peer.fate);
    if (linger_) return refuse({Errc::closed, "this node has finished"});
    if (peer.state == Peer::State::linked) return peer.send_now(frame, priority, std::move(done));
    if (!options_.locate) return refuse({Errc::not_found, "it has not connected"});

    peer.waiting_bytes += ChunkHeader::encoded_bytes + frame.payload.size();
    if (peer.waiting_bytes > options_.limits.max_queued_bytes) {
        const Error overflow{Errc::too_large, "too much is waiting for the connection"};
        loop_.defer(lifetime_.guard([this, to, overflow] { drop(to, overflow); }));
        return refuse(overflow);
    }
    peer.waiting.push_back({frame, priority, std::move(done)});
    connect(to);
}

void PeerTable::connect(PeerId to) {
    Peer& peer = entry(to);
    if (peer.state != Peer::State::idle || linger_ || !options_.locate) return;
    peer.become(Peer::State::locating);
    // The locator may answer at once, and the recipient must not be called from inside send().
    loop_.defer(lifetime_.guard([this, &peer] { locate(peer); }));
}

void PeerTable::locate(Peer& peer) {
    if (peer.state != Peer::State::locating) return;
    options_.locate(peer.id, lifetime_.guard([this, &peer](const Result<std::vector<Address>>& addresses) {
        if (peer.state != Peer::State::locating) return;
        if (addresses) return dial(peer, *addresses);
        const Error& reason = addresses.error();
        if (reason.code != Errc::timed_out) {
            return part(peer, {reason.code == Errc::left ? Errc::left : Errc::lost, reason.message});
        }
        peer.become(Peer::State::idle);
        if (!peer.waiting.empty()) connect(peer.id);
    }));
}

void PeerTable::dial(Peer& peer, const std::vector<Address>& addresses) {
    peer.become(Peer::State::dialling);
    peer.dialler = std::make_unique<Dialler>(loop_, transport_, options_.self, peer.id, addresses,
                                             options_.connect_timeout, [this, &peer](auto link) {
                                                 if (!link) return dial_failed(peer, link.error());
                                                 establish(peer, std::move(*link));
                                             });
}

void PeerTable::dial_failed(Peer& peer, const Error& reason) {
    peer.dialler.reset();
    if (reason.code == Errc::left) return part(peer, reason);
    peer.become(Peer::State::awaited);
    if (reason.code == Errc::exists) {
        peer.patience = loop_.timer([this, &peer] {
            part(peer, {Errc::lost, "it said it would dial us, and did not"});
        });
        peer.patience->start(options_.connect_timeout);
        return;
    }
    // It may have finished since we were told where it is.
    options_.locate(peer.id, lifetime_.guard([this, &peer, reason](const Result<std::vector<Address>>& again) {
        if (peer.state != Peer::State::awaited) return;
        part(peer, !again && again.error().code == Errc::left ? again.error() : reason);
    }));
}

// When two peers dial at once, the link of the lower-numbered one survives. Neither has sent anything on the other.
Result<handshake::Decision> PeerTable::decide(PeerId caller) const {
    if (number_of(caller) >= options_.peer_count || caller == options_.self.peer) return fail("it is no peer of ours");
    const auto found = peers_.find(caller);
    const Peer::State state = found == peers_.end() ? Peer::State::idle : found->second->state;
    if (state == Peer::State::linked || (state == Peer::State::dialling && options_.self.peer < caller)) {
        return handshake::Decision::crossed;
    }
    if (linger_ && (state == Peer::State::idle || state == Peer::State::gone)) return handshake::Decision::leaving;
    if (state == Peer::State::gone) return fail("its link has already ended");
    return handshake::Decision::welcome;
}

void PeerTable::establish(Peer& peer, std::unique_ptr<Link> link) {
    peer.dialler.reset();
    peer.patience.reset();
    peer.link = std::move(link);
    peer.link->attach(peer, options_.limits);
    if (log::enabled(log::Level::debug)) {
        log::debug("connected to {} in {:.1f} ms", options_.name_of(peer.id), milliseconds(loop_.now() - peer.since));
    }
    // A completion may send more, which has to queue behind the rest, or may drop the peer.
    peer.become(Peer::State::awaited);
    while (!peer.waiting.empty()) {
        peer.waiting_bytes = 0;
        for (Peer::Waiting& send : std::exchange(peer.waiting, {})) {
            peer.send_now(send.frame, send.priority, std::move(send.done));
        }
    }
    if (peer.state == Peer::State::gone) return;
    peer.become(Peer::State::linked);
    if (linger_) say_goodbye(*peer.link);
}

void PeerTable::hear(Peer& peer, Frame frame) {
    if (frame.type == static_cast<uint16_t>(Goodbye::type)) return part(peer, {Errc::left, "it has finished"});
    peer.received_bytes += frame.payload.size();
    if (recipient_ != nullptr) recipient_->on_frame(peer.id, std::move(frame));
}

void PeerTable::drop(PeerId peer, const Error& reason) {
    part(entry(peer), {Errc::lost, reason.message});
}

void PeerTable::part(Peer& peer, const Error& reason) {
    if (peer.state == Peer::State::gone) return;
    // Once we have said goodbye, a closing link is the expected answer.
    const Error fate = linger_ && peer.link ? Error{Errc::left, "we have finished"} : reason;
    peer.close(fate);
    check_left();
    if (recipient_ != nullptr) recipient_->on_gone(peer.id, fate);
}

std::optional<Error> PeerTable::fate_of(PeerId peer) const {
    const auto found = peers_.find(peer);
    if (found == peers_.end() || found->second->state != Peer::State::gone) return std::nullopt;
    return found->second->fate;
}

void PeerTable::leave(Duration linger, Action done) {
    if (linger_) return;
    linger_ = loop_.timer(std::move(done));
    linger_->start(linger);
    for (const auto& [id, peer] : peers_) {
        if (peer->state == Peer::State::linked) {
            say_goodbye(*peer->link);
        } else if (peer->state == Peer::State::locating && peer->waiting.empty()) {
            // A dial that has begun is seen through: the other side may already count it as a link.
            peer->become(Peer::State::idle);
        }
    }
    check_left();
}

void PeerTable::check_left() {
    if (linger_ && linger_->running() && engaged_ == 0) linger_->start({});
}

std::vector<LinkStatus> PeerTable::status() const {
    std::vector<LinkStatus> links;
    for (const auto& [id, peer] : peers_) {
        const size_t queued = peer->link ? peer->link->queued_bytes() : peer->waiting_bytes;
        links.push_back({id, peer->state_name(), queued, peer->sent_bytes, peer->received_bytes});
    }
    return links;
}

}  // namespace pmix_custom
