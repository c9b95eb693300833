// The command line and environment of the srun that starts a spawned step.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/process.h"
#include "protocol/services.h"

namespace pmix_custom {

inline constexpr std::array inherited_options{"export", "label", "output", "error", "overcommit"};

// What the parent's srun was started with.
struct SrunContext {
    std::string program;
    std::string directory;
    Environment environment;
    bool binds_cpus = false;  // where Slurm does not, it warns of any --cpu-bind
    JobShape shape = {};
    KeyValues options = {};  // those of `inherited_options` that it was given
};

struct StepResources {
    std::vector<std::string> hosts;  // of each rank
    uint32_t gpus_per_node = 0;      // 0 leaves them to Slurm
};

// The command that runs `order`. srun reads the hosts from `host_file`, since they may be too many for a command line.
ProcessOptions srun_command(const SrunContext& srun, const SpawnOrder& order, const StepResources& resources,
                            int host_file);

Result<ChildProcess> start_srun(const SrunContext& srun, const SpawnOrder& order, const StepResources& resources);

}  // namespace pmix_custom
