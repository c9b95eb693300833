#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "io/loop.h"
#include "job/ids.h"
#include "transport/link.h"

namespace pmix_custom {

struct RelayPacket {
    enum class Kind : uint8_t { open, data, credit, finish, reset };

    Kind kind = Kind::data;
    uint32_t tunnel = 0;  // numbered by the side that dialled
    bool from_dialler = false;
    uint32_t credit_bytes = 0;
    Bytes data;

    // What a carrier returns for a packet that it can't deliver.
    RelayPacket bounce() const { return {Kind::reset, tunnel, !from_dialler, 0, {}}; }

    static auto fields(auto& m) { return std::tie(m.kind, m.tunnel, m.from_dialler, m.credit_bytes, m.data); }
};

// Byte streams tunnelled through a third party, for nodes that can't accept connections. A tunnel has at most one
// window in flight, which bounds what the third party has to hold.
class RelayTransport final : public Transport {
public:
    static constexpr uint32_t window_bytes = 512U << 10U;

    // Delivers a packet to receive() on another node: in order, and not before it has returned.
    using Carrier = std::function<void(NodeId to, const RelayPacket&)>;

    RelayTransport(Loop& loop, NodeId self, Carrier carry) : loop_(loop), self_(self), carry_(std::move(carry)) {}

    void receive(NodeId from, const RelayPacket& packet);

    std::vector<Address> addresses() const override;
    void on_accept(AcceptHandler handler) override { accept_handler_ = std::move(handler); }
    Result<std::unique_ptr<Link>> dial(const Address& address) override;

private:
    class Tunnel;

    struct Key {
        NodeId peer = 0;
        uint32_t number = 0;
        bool we_dialled = false;

        bool operator<(const Key& other) const {
            return std::tie(peer, number, we_dialled) < std::tie(other.peer, other.number, other.we_dialled);
        }
    };

    Loop& loop_;
    NodeId self_;
    Carrier carry_;
    AcceptHandler accept_handler_;
    std::map<Key, Tunnel*> tunnels_;  // each is owned by its link, and removes itself
    uint32_t last_number_ = 0;
};

}  // namespace pmix_custom
