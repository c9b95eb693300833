// What a spawn starts, and the room that the job has for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

// The tasks that the job was allocated for. They make up the universe, and spawned ranks take their places.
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

// One app of a spawned step.
struct Program {
    std::vector<std::string> argv;  // the first is also the program, which is sought in PATH
    Environment environment;        // on top of the step's
    std::string directory;          // empty: srun's
    std::vector<std::string> hosts;
    uint32_t count = 0;

    static auto fields(auto& m) { return std::tie(m.argv, m.environment, m.directory, m.hosts, m.count); }
};

// srun runs pmix-custom-exec for every spawned rank, and this tells it what to become. So arguments pass through no
// shell and no file format.
struct Invocation {
    static constexpr const char* variable = "SLURM_PMIX_CUSTOM_PROGRAM";

    std::string directory;
    std::string file;
    std::vector<std::string> argv;
    uint32_t slot = 0;           // among the job's tasks on this node
    uint32_t gpus_per_task = 0;  // 0: all that the job has there

    static auto fields(auto& m) { return std::tie(m.directory, m.file, m.argv, m.slot, m.gpus_per_task); }
};

}  // namespace pmix_custom
