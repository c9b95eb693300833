// Links over TCP.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "io/event_loop.h"
#include "io/socket.h"
#include "job/network.h"
#include "transport/link.h"

namespace pmix_custom {

// A port for another program to listen on, with SO_REUSEADDR. While this lasts, the kernel chooses it for nobody else.
struct ReservedPort {
    Fd socket;
    uint16_t number = 0;

    static Result<ReservedPort> choose();
};

// The port is free even of closed connections, since one would stop a program that binds without SO_REUSEADDR.
bool is_port_unused(uint16_t port);

class TcpTransport final : public Transport {
public:
    // A link fails once its peer's kernel has been silent for `link_timeout`. There are no heartbeats, because a
    // stopped process is not a dead one.
    TcpTransport(EventLoop& loop, std::chrono::seconds link_timeout) : loop_(loop), link_timeout_(link_timeout) {}

    // Listens on all interfaces, on a port in `ports` if given, and returns the port. `hosts` are what addresses()
    // advertises. Without this call the transport only dials.
    Result<uint16_t> listen(std::optional<PortRange> ports, uint32_t expected_peers, std::vector<std::string> hosts);

    std::vector<Address> addresses() const override { return addresses_; }
    void on_accept(AcceptHandler handler) override { accept_handler_ = std::move(handler); }
    Result<std::unique_ptr<Link>> dial(const Address& address) override;

private:
    void tune(const Fd& socket) const;
    std::unique_ptr<Link> link_over(Fd socket);

    EventLoop& loop_;
    std::chrono::seconds link_timeout_;
    std::vector<Address> addresses_;
    AcceptHandler accept_handler_;
    Fd listening_;
    std::optional<Listener> listener_;
};

}  // namespace pmix_custom
