#include "transport/relay/relay_transport.h"

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "transport/link.h"

namespace pmix_custom {
namespace {

using Kind = RelayPacket::Kind;

constexpr std::string_view scheme = "relay:";

// A packet is small enough that the carrier's own urgent frames are not held up.
constexpr size_t max_packet_bytes = size_t{128} << 10U;

}  // namespace

class RelayTransport::Tunnel final : public Stream {
public:
    Tunnel(RelayTransport& relay, Key key) : relay_(relay), key_(key), wake_(relay.loop_.timer([this] { wake(); })) {
        relay_.tunnels_[key_] = this;
        if (key_.we_dialled) send(Kind::open);
    }

    ~Tunnel() override {
        relay_.tunnels_.erase(key_);
        if (!reset_) send(aborted_ ? Kind::reset : Kind::finish);
    }

    void start(Action readable, Action writable) override {
        readable_ = std::move(readable);
        writable_ = std::move(writable);
        schedule();
    }

    void want_writable(bool wanted) override {
        wants_writable_ = wanted;
        schedule();
    }

    Result<size_t> read(std::span<const iovec> into) override {
        if (inbox_.empty() && reset_) return fail("the relayed connection was reset");
        if (inbox_.empty() && finished_) return fail(Errc::closed, "the connection was closed");
        size_t total = 0;
        for (const iovec& vector : into) {
            for (size_t filled = 0; filled < vector.iov_len && !inbox_.empty();) {
                Bytes& front = inbox_.front();
                const size_t n =
                    front.view().copy(static_cast<char*>(vector.iov_base) + filled, vector.iov_len - filled);
                front = front.slice(n);
                if (front.empty()) inbox_.pop_front();
                filled += n;
                total += n;
            }
        }
        consumed_bytes_ += static_cast<uint32_t>(total);
        if (consumed_bytes_ >= window_bytes / 4) {
            uncredited_bytes_ -= consumed_bytes_;
            send(Kind::credit, {}, std::exchange(consumed_bytes_, 0));
        }
        return total;
    }

    Result<size_t> write(std::span<const iovec> from) override {
        if (reset_) return fail("the relayed connection was reset");
        const size_t room = std::min(credit_bytes_, max_packet_bytes);
        std::string data;
        for (const iovec& vector : from) {
            data.append(static_cast<const char*>(vector.iov_base), std::min(vector.iov_len, room - data.size()));
        }
        const size_t size = data.size();
        credit_bytes_ -= size;
        if (size > 0) send(Kind::data, Bytes(std::move(data)));
        return size;
    }

    void finish() override { send(Kind::finish); }
    void abort() override { aborted_ = true; }

    void receive(const RelayPacket& packet) {
        if (packet.kind == Kind::data && uncredited_bytes_ + packet.data.size() <= window_bytes) {
            uncredited_bytes_ += packet.data.size();
            if (!packet.data.empty()) inbox_.push_back(packet.data);
        } else if (packet.kind == Kind::credit) {
            credit_bytes_ += packet.credit_bytes;
        } else if (packet.kind == Kind::finish) {
            finished_ = true;
        } else {
            reset_ = true;
        }
        schedule();
    }

private:
    bool can_read() const { return !inbox_.empty() || finished_ || reset_; }
    bool can_write() const { return wants_writable_ && credit_bytes_ > 0; }

    void send(Kind kind, Bytes data = {}, uint32_t credit = 0) {
        relay_.carry_(key_.peer, {kind, key_.number, key_.we_dialled, credit, std::move(data)});
    }

    void schedule() {
        if (readable_ && (can_read() || can_write())) wake_->start({});
    }

    // The action may destroy us, so ask for the next turn first.
    void wake() {
        if (!can_read() && !can_write()) return;
        const Action action = can_read() ? readable_ : writable_;
        schedule();
        action();
    }

    RelayTransport& relay_;
    Key key_;
    std::unique_ptr<Timer> wake_;
    Action readable_;
    Action writable_;
    std::deque<Bytes> inbox_;
    size_t credit_bytes_ = window_bytes;  // that we may still send
    size_t uncredited_bytes_ = 0;         // of the peer's window
    uint32_t consumed_bytes_ = 0;         // read since we last gave credit
    bool wants_writable_ = false;
    bool finished_ = false;
    bool reset_ = false;
    bool aborted_ = false;
};

std::vector<Address> RelayTransport::addresses() const {
    return {fmt::format("{}{}", scheme, self_)};
}

Result<std::unique_ptr<Link>> RelayTransport::dial(const Address& address) {
    const auto peer = address.starts_with(scheme) ? parse_number<NodeId>(address.substr(scheme.size())) : std::nullopt;
    if (!peer) return fail(Errc::malformed, "not an address of the relay");
    return std::make_unique<StreamLink>(loop_, std::make_unique<Tunnel>(*this, Key{*peer, ++last_number_, true}));
}

void RelayTransport::receive(NodeId from, const RelayPacket& packet) {
    const Key key{from, packet.tunnel, !packet.from_dialler};
    if (const auto found = tunnels_.find(key); found != tunnels_.end()) {
        found->second->receive(packet);
    } else if (packet.kind == Kind::open && packet.from_dialler && accept_handler_) {
        accept_handler_(std::make_unique<StreamLink>(loop_, std::make_unique<Tunnel>(*this, key)));
    } else if (packet.kind == Kind::open || packet.kind == Kind::data) {
        carry_(from, packet.bounce());
    }
}

}  // namespace pmix_custom
