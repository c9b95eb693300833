#include "transport/tcp/tcp_transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "io/socket.h"
#include "transport/link.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom {
namespace {

void set_option(const Fd& socket, int level, int name, long value) {
    const int narrow = static_cast<int>(std::min<long>(value, INT_MAX));
    setsockopt(socket.get(), level, name, &narrow, sizeof narrow);
}

Fd tcp_socket(int family) {
    return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// One socket serves both families where the kernel has IPv6. It is empty after an error, which errno then has.
Fd bound_to(uint16_t port, bool reuse) {
    Fd socket = tcp_socket(AF_INET6);
    const auto any = tcp::Endpoint::parse(tcp::endpoint_text(socket ? "::" : "0.0.0.0", port)).value();
    if (socket) {
        set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    } else {
        socket = tcp_socket(AF_INET);
    }
    if (socket && reuse) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (socket && bind(socket.get(), any.address(), any.length) != 0) socket.reset();
    return socket;
}

// The error is `exists` if the port is taken.
Result<Fd> listen_on(uint16_t port, int backlog) {
    // The last step's connections may still hold the port in TIME_WAIT.
    Fd socket = bound_to(port, port != 0);
    if (socket && listen(socket.get(), backlog) == 0) return socket;
    if (errno == EADDRINUSE) return fail(Errc::exists, "no free port");
    return fail_errno("can't listen");
}

Result<uint16_t> port_of(const Fd& socket) {
    static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
    sockaddr_in6 address{};
    socklen_t length = sizeof address;
    if (getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length) != 0)
        return fail_errno("getsockname");
    return ntohs(address.sin6_port);
}

}  // namespace

bool is_port_unused(uint16_t port) {
    return static_cast<bool>(bound_to(port, false));
}

Result<ReservedPort> ReservedPort::choose() {
    Fd socket = bound_to(0, false);
    if (!socket) return fail_errno("can't set aside a port");
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    return port_of(socket).map([&](uint16_t port) { return ReservedPort{std::move(socket), port}; });
}

Result<uint16_t> TcpTransport::listen(std::optional<PortRange> ports, uint32_t expected_peers,
                                      std::vector<std::string> hosts) {
    const int backlog = static_cast<int>(expected_peers) + SOMAXCONN;
    const auto listen_at = [backlog](uint16_t port) { return listen_on(port, backlog); };
    auto socket = ports ? on_a_free_port(*ports, listen_at) : listen_at(0);
    if (!socket) return failure_of(socket);
    auto port = port_of(*socket);
    if (!port) return port;

    listening_ = std::move(*socket);
    listener_.emplace(loop_, listening_, [this](Fd accepted) {
        tune(accepted);
        if (accept_handler_) accept_handler_(link_over(std::move(accepted)));
    });
    addresses_ = std::move(hosts);
    for (Address& address : addresses_) address = tcp::endpoint_text(address, *port);
    return port;
}

Result<std::unique_ptr<Link>> TcpTransport::dial(const Address& address) {
    const auto endpoint = tcp::Endpoint::parse(address);
    if (!endpoint) return failure_of(endpoint);
    Fd socket = tcp_socket(endpoint->storage.ss_family);
    if (!socket) return fail_errno();
    tune(socket);
    // Until the connect completes, writes say "try later"; if it fails, the next read says why.
    if (connect(socket.get(), endpoint->address(), endpoint->length) != 0 && errno != EINPROGRESS) return fail_errno();
    return link_over(std::move(socket));
}

void TcpTransport::tune(const Fd& socket) const {
    // The kernel applies the limit to an idle link only when a probe is due, so probe each second once one is missed.
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, std::max(link_timeout_.count() / 2, 1L));
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, link_timeout_.count() * 1000);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    // A dial gives up within seconds. The next one notices the end of an outage sooner than a long back-off would.
    set_option(socket, IPPROTO_TCP, TCP_SYNCNT, 1);
}

std::unique_ptr<Link> TcpTransport::link_over(Fd socket) {
    return std::make_unique<StreamLink>(loop_, socket_stream(loop_, std::move(socket)));
}

}  // namespace pmix_custom
