#include "srun/cpu_count.h"

#include "base/text.h"

namespace pmix_custom {

std::optional<uint32_t> count_cpus(std::string_view cpus_per_node) {
    uint64_t total = 0;
    for (const std::string_view entry : split(cpus_per_node, ",")) {
        const auto numbers = split(entry, "(x)");
        if (numbers.empty() || numbers.size() > 2) return std::nullopt;
        const auto cpus = parse_number<uint16_t>(numbers[0]);
        const auto repeats = numbers.size() == 2 ? parse_number<uint32_t>(numbers[1]) : 1;
        if (!cpus || !repeats) return std::nullopt;
        total += uint64_t{*cpus} * *repeats;
        if (total > INT32_MAX) return std::nullopt;
    }
    return static_cast<uint32_t>(total);
}

}  // namespace pmix_custom
