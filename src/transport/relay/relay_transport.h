// Byte streams tunnelled through a third party, for nodes that can't accept connections. A tunnel has at most one
// window in flight, which bounds what the third party has to hold.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "io/loop.h"
#include "job/ids.h"
#include "protocol/link.h"
#include "transport/link.h"

namespace pmix_custom {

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
