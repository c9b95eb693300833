// Charges the agent's memory to its job, through a cgroup of our own inside the job's.
//
// It lies beside the steps' cgroups and not in one, because Slurm waits for those to empty before it calls fini().
// All of this runs as root, in the node's own mounts.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom::job_cgroup {

// Its directory. Nothing if Slurm has put the task in no memory cgroup.
std::optional<std::string> make(pid_t task, StepId step);

Result<> enter(const std::string& cgroup);

// Kills whatever is left in it. The job's own goes too if it is then empty, since ours kept Slurm from removing it.
Result<> remove(const std::string& cgroup);

}  // namespace pmix_custom::job_cgroup
