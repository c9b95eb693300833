// The command line and environment of the srun that starts a spawned step.
#pragma once

#include <string>
#include <vector>

#include "base/process.h"
#include "protocol/spawn.h"

namespace pmix_custom {

// What the parent's srun was started with.
struct SrunContext {
    std::string program;
    std::string directory;
    Environment environment;
    bool binds_cpus = false;  // where Slurm does not, it warns of any --cpu-bind
};

// The command that runs `order`, with rank i on hosts[i].
ProcessOptions srun_command(const SrunContext& srun, const SpawnOrder& order, const std::vector<std::string>& hosts);

}  // namespace pmix_custom
