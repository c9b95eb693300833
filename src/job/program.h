// One app of a spawned step.
#pragma once

#include <string>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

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
