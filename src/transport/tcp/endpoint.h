// IP addresses as text and as the kernel wants them. No name is ever looked up.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "base/crypto.h"
#include "base/result.h"
#include "job/network.h"

namespace pmix_custom::tcp {

struct Endpoint {
    sockaddr_storage storage{};
    socklen_t length = 0;

    // "10.1.2.3:4000" or "[fd00::3]:4000"
    static Result<Endpoint> parse(std::string_view text);
    const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

std::string endpoint_text(const std::string& host, uint16_t port);

// The numeric host of an IPv4 or IPv6 address.
std::optional<std::string> host_of(const sockaddr* address);

// The hosts under which others may reach this node: `preferred` (its NodeAddr), then the other interfaces that are up.
// If `networks` is not empty, only addresses in them, in their order.
Result<std::vector<std::string>> local_hosts(const std::string& preferred, const std::vector<Network>& networks);

}  // namespace pmix_custom::tcp

namespace pmix_custom {

// Finds a port to listen on within a site's range.
// Calls `open` once for each port, until its error is no longer `exists`.
template <class Open>
auto on_a_free_port(PortRange ports, Open open) -> decltype(open(ports.first)) {
    // Steps that start together would otherwise fight over each port in turn.
    const unsigned count = ports.last - ports.first + 1U;
    const unsigned start = crypto::random_below(count);
    for (unsigned i = 0; i < count; ++i) {
        auto opened = open(static_cast<uint16_t>(ports.first + (start + i) % count));
        if (opened || opened.error().code != Errc::exists) return opened;
    }
    return fail(Errc::exists, "no free port in {}-{}", ports.first, ports.last);
}

}  // namespace pmix_custom
