#pragma once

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
        uint32_t component = 0;  // of a heterogeneous job
    };
    std::vector<Host> hosts;

    // `cpus_per_node` is in Slurm's form: "8(x2),4". Nothing if it does not fit the names.
    static std::optional<Allocation> parse(const std::vector<std::string>& names, std::string_view cpus_per_node);
    uint32_t total_cpus() const;

    // Where a plain srun would run.
    Allocation first_component() const;
};

}  // namespace pmix_custom
