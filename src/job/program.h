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

    // srun runs pmix-custom-exec for every rank, and this variable tells it what to become. So arguments pass through
    // no shell and no file format.
    static constexpr const char* variable = "SLURM_PMIX_CUSTOM_PROGRAM";

    static auto fields(auto& m) { return std::tie(m.argv, m.environment, m.directory, m.hosts, m.count); }
};

}  // namespace pmix_custom
