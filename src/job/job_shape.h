// The tasks that the job was allocated for. They make up the universe, and spawned ranks take their places.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

namespace pmix_custom {

// One entry of a list in Slurm's form, such as "8(x2)".
struct PerNode {
    uint32_t count = 0;
    uint32_t nodes = 0;

    static auto fields(auto& m) { return std::tie(m.count, m.nodes); }
};

struct JobShape {
    std::vector<PerNode> slots;  // in the order of the job's nodes
    uint32_t universe = 0;       // more than their sum in a heterogeneous job, whose first component they describe
    uint32_t cpus_per_task = 1;
    uint32_t gpus_per_task = 0;

    uint32_t slots_on(size_t node) const {
        for (const PerNode& run : slots) {
            if (node < run.nodes) return run.count;
            node -= run.nodes;
        }
        return 0;
    }

    static auto fields(auto& m) { return std::tie(m.slots, m.universe, m.cpus_per_task, m.gpus_per_task); }
};

}  // namespace pmix_custom
