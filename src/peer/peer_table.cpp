#include "peer/peer_table.h"

#include "peer/peer.h"

namespace pmix_custom {

PeerTable::PeerTable(Loop& loop, Transport& transport, Options options)
    : loop_(loop),
      transport_(transport),
      options_(std::move(options)),
      acceptor_(
          loop, options_.self, options_.max_strangers,
          [this](PeerId caller, TimePoint greeted) { return decide(caller, greeted); },
          [this](PeerId caller, std::unique_ptr<Link> link) { entry(caller).establish(std::move(link)); }) {
    transport_.on_accept([this](std::unique_ptr<Link> link) { acceptor_.greet(std::move(link)); });
}

PeerTable::~PeerTable() {
    transport_.on_accept({});
    for (const auto& [id, peer] : peers_) peer->close({Errc::failed, "we are shutting down"});
}

PeerTable::Peer& PeerTable::entry(PeerId id) {
    auto& peer = peers_[id];
    if (!peer) peer = std::make_unique<Peer>(*this, id);
    return *peer;
}

const PeerTable::Peer* PeerTable::find(PeerId id) const {
    const auto found = peers_.find(id);
    return found == peers_.end() ? nullptr : found->second.get();
}

void PeerTable::send(PeerId to, const Frame& frame, Priority priority, Callback<> done) {
    const auto refuse = [&](const Error& reason) {
        if (done) done(Failure(reason));
    };
    if (const auto end_reason = end_of(to)) return refuse(*end_reason);
    if (linger_) return refuse({Errc::closed, "this node has finished"});
    if (!options_.locate && find(to) == nullptr) return refuse({Errc::not_found, "it has not connected"});
    if (const auto fits = check_sendable(frame, priority, {}, false); !fits) return refuse(fits.error());
    entry(to).send({frame, priority, std::move(done)});
}

void PeerTable::connect(PeerId to) {
    if (!linger_ && options_.locate) entry(to).connect();
}

void PeerTable::keep_in_touch(PeerId peer) {
    if (!linger_ && options_.locate) entry(peer).keep_in_touch();
}

// When two peers dial at once, the link of the lower-numbered one survives. The other's dial was greeted before that
// link was made. One that was greeted later means that the caller has lost the connection, though we may not know yet.
Result<handshake::Decision> PeerTable::decide(PeerId caller, TimePoint greeted) const {
    if (number_of(caller) >= options_.peer_count || caller == options_.self.peer) return fail("it is no peer of ours");
    const Peer* peer = find(caller);
    switch (peer == nullptr ? Peer::State::idle : peer->state()) {
        case Peer::State::linked:
            if (options_.dialling == Dialling::once || greeted <= peer->linked_at())
                return handshake::Decision::crossed;
            break;
        case Peer::State::dialling:
            if (options_.self.peer < caller) return handshake::Decision::crossed;
            break;
        case Peer::State::gone:
            if (linger_ || peer->end_reason().code == Errc::left) return handshake::Decision::leaving;
            return fail("its link has already ended");
        case Peer::State::idle:
            if (linger_) return handshake::Decision::leaving;
            break;
        case Peer::State::locating:
        case Peer::State::pausing:
            break;
    }
    return handshake::Decision::welcome;
}

void PeerTable::drop(PeerId peer, const Error& reason) {
    entry(peer).part({reason.code == Errc::left ? Errc::left : Errc::lost, reason.message});
}

std::optional<Error> PeerTable::end_of(PeerId peer) const {
    const Peer* found = find(peer);
    if (found == nullptr || found->state() != Peer::State::gone) return std::nullopt;
    return found->end_reason();
}

std::optional<Outage> PeerTable::outage_of(PeerId peer) const {
    const Peer* found = find(peer);
    return found == nullptr ? std::nullopt : found->outage();
}

bool PeerTable::is_locating(PeerId peer) const {
    const Peer* found = find(peer);
    return found != nullptr && found->state() == Peer::State::locating;
}

void PeerTable::leave(Duration linger, Action done) {
    if (linger_) return;
    linger_ = loop_.timer(std::move(done));
    linger_->start(linger);
    for (const auto& [id, peer] : peers_) peer->say_goodbye();
    check_left();
}

void PeerTable::stop_lingering() {
    if (linger_ && linger_->running()) linger_->start({});
}

void PeerTable::check_left() {
    if (engaged_ == 0) stop_lingering();
}

std::vector<LinkStatus> PeerTable::status() const {
    std::vector<LinkStatus> links;
    links.reserve(peers_.size());
    for (const auto& [id, peer] : peers_) links.push_back(peer->status());
    return links;
}

}  // namespace pmix_custom
