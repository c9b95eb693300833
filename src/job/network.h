// The parts of a site's network policy that settings can express.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

namespace pmix_custom {

struct PortRange {
    uint16_t first = 0;
    uint16_t last = 0;

    // "60001-63000"
    static std::optional<PortRange> parse(std::string_view text);
    static auto fields(auto& m) { return std::tie(m.first, m.last); }
};

// One entry of PMIxNetwork: an interface's name, or a subnet in CIDR form.
class Network {
public:
    static std::optional<Network> parse(std::string_view text);
    bool contains(std::string_view interface, const std::string& numeric_address) const;

private:
    std::string interface_;
    int family_ = 0;
    std::array<uint8_t, 16> prefix_{};
    unsigned prefix_bits_ = 0;
};

}  // namespace pmix_custom
