#include "transport/tcp/endpoint.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/text.h"

namespace pmix_custom::tcp {
namespace {

struct Candidate {
    std::string interface;
    std::string host;
};

// A link-local address means nothing without a scope, which differs from node to node.
bool is_link_local(const sockaddr* address) {
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

Result<std::vector<Candidate>> candidates(const std::string& preferred) {
    ifaddrs* list = nullptr;
    if (getifaddrs(&list) != 0) return fail_errno("can't list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);

    // NodeAddr counts even if no interface has it: it may be translated on the way.
    std::vector<Candidate> found;
    if (!preferred.empty()) found.push_back({"", preferred});
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
        const auto host = entry->ifa_addr == nullptr ? std::nullopt : host_of(entry->ifa_addr);
        if (!host || (entry->ifa_flags & IFF_UP) == 0 || is_link_local(entry->ifa_addr)) continue;
        if (*host == preferred) {
            found.front().interface = entry->ifa_name;
        } else if ((entry->ifa_flags & IFF_LOOPBACK) == 0) {
            found.push_back({entry->ifa_name, *host});
        }
    }
    return found;
}

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view text) {
    const auto bad = [&] { return fail(Errc::malformed, "{} is not an address and port", printable(text, 100)); };
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || !parse_number<uint16_t>(text.substr(colon + 1))) return bad();
    std::string_view host = text.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    if (getaddrinfo(std::string(host).c_str(), std::string(text.substr(colon + 1)).c_str(), &hints, &found) != 0) {
        return bad();
    }
    Endpoint endpoint;
    endpoint.length = found->ai_addrlen;
    std::memcpy(&endpoint.storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return endpoint;
}

std::string endpoint_text(const std::string& host, uint16_t port) {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::optional<std::string> host_of(const sockaddr* address) {
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return std::nullopt;
    const socklen_t length = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(address, length, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) return std::nullopt;
    return host.data();
}

Result<std::vector<std::string>> local_hosts(const std::string& preferred, const std::vector<Network>& networks) {
    constexpr size_t max_hosts = 16;
    const auto found = candidates(preferred);
    if (!found) return failure_of(found);

    std::vector<std::string> hosts;
    const auto add = [&](const std::string& host) {
        if (hosts.size() < max_hosts && std::find(hosts.begin(), hosts.end(), host) == hosts.end()) {
            hosts.push_back(host);
        }
    };
    if (networks.empty()) {
        for (const Candidate& candidate : *found) add(candidate.host);
    }
    for (const Network& network : networks) {
        for (const Candidate& candidate : *found) {
            if (network.contains(candidate.interface, candidate.host)) add(candidate.host);
        }
    }
    if (!hosts.empty()) return hosts;
    return fail(Errc::not_found, "{}",
                networks.empty() ? "the node has no network address" : "no address of the node is in PMIxNetwork");
}

}  // namespace pmix_custom::tcp
