#include "job/network.h"

#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace pmix_custom {
namespace {

// The rule for names is stricter than the kernel's, so that a mistyped subnet is not taken for a name.
bool looks_like_interface(std::string_view text) {
    const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; };
    return !text.empty() && text.size() < IFNAMSIZ && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
           std::all_of(text.begin(), text.end(), allowed);
}

}  // namespace

std::optional<PortRange> PortRange::parse(std::string_view text) {
    const size_t dash = text.find('-');
    const auto first = parse_number<uint16_t>(text.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_number<uint16_t>(text.substr(dash + 1));
    // The agent listens as the user, so it can't take a port below 1024.
    if (!first || !last || *first < IPPORT_RESERVED || *last < *first) return std::nullopt;
    return PortRange{*first, *last};
}

std::optional<Network> Network::parse(std::string_view text) {
    Network network;
    if (looks_like_interface(text)) {
        network.interface_ = text;
        return network;
    }
    const size_t slash = text.find('/');
    if (slash == std::string_view::npos) return std::nullopt;
    const std::string address(text.substr(0, slash));
    network.family_ = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
    const auto bits = parse_number<unsigned>(text.substr(slash + 1));
    if (!bits || *bits > (network.family_ == AF_INET ? 32 : 128) ||
        inet_pton(network.family_, address.c_str(), network.prefix_.data()) != 1) {
        return std::nullopt;
    }
    network.prefix_bits_ = *bits;
    return network;
}

bool Network::contains(std::string_view interface, const std::string& numeric_address) const {
    if (!interface_.empty()) return interface == interface_;
    std::array<uint8_t, 16> address{};
    if (inet_pton(family_, numeric_address.c_str(), address.data()) != 1) return false;
    for (unsigned bit = 0; bit < prefix_bits_; ++bit) {
        const unsigned difference = address[bit / 8] ^ prefix_[bit / 8];
        if ((difference & (0x80U >> (bit % 8))) != 0) return false;
    }
    return true;
}

}  // namespace pmix_custom
