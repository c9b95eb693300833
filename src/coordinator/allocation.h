#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_custom {

// The nodes that the job has, whether or not this step runs on them.
struct Allocation {
    struct Host {
        std::string name;
        uint32_t cpus = 0;
    };
    std::vector<Host> hosts;
};

// The sum of a list in Slurm's form: "8(x2),4".
std::optional<uint32_t> count_cpus(std::string_view cpus_per_node);

}  // namespace pmix_custom
