// Reads Slurm's lists of CPUs per node.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_custom {

// The sum of a list in Slurm's form: "8(x2),4".
std::optional<uint32_t> count_cpus(std::string_view cpus_per_node);

}  // namespace pmix_custom
