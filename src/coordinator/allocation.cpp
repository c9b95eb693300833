#include "coordinator/allocation.h"

#include "base/text.h"

namespace pmix_custom {

std::optional<Allocation> Allocation::parse(const std::vector<std::string>& names, std::string_view cpus_per_node) {
    Allocation allocation;
    for (const std::string_view entry : split(cpus_per_node, ",")) {
        const auto numbers = split(entry, "(x)");
        if (numbers.empty() || numbers.size() > 2) return std::nullopt;
        const auto cpus = parse_number<uint16_t>(numbers[0]);
        const auto repeats = numbers.size() == 2 ? parse_number<uint32_t>(numbers[1]) : 1;
        if (!cpus || !repeats || *repeats > names.size() - allocation.hosts.size()) return std::nullopt;
        for (uint32_t i = 0; i < *repeats; ++i) allocation.hosts.push_back({names[allocation.hosts.size()], *cpus});
    }
    return allocation.hosts.size() == names.size() ? std::optional(std::move(allocation)) : std::nullopt;
}

Allocation Allocation::first_component() const {
    Allocation first = *this;
    std::erase_if(first.hosts, [](const Host& host) { return host.component != 0; });
    return first;
}

uint32_t Allocation::total_cpus() const {
    uint32_t total = 0;
    for (const Host& host : hosts) total += host.cpus;
    return total;
}

}  // namespace pmix_custom
