// Puts the agent under its job's limits on memory and devices, through a cgroup of our own inside the job's.
//
// It lies beside the steps' cgroups and not in one, because Slurm waits for those to empty before it calls fini().
// All of this runs as root, in the node's own mounts.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom::job_cgroup {

// The directories: under v1 one for each of the two limits that Slurm has set up, and under v2 one for both.
std::vector<std::string> make(pid_t task, StepId step);

Result<> enter(const std::string& cgroup);

// Kills whatever is left in it. The job's own goes too if it is then empty, since ours kept Slurm from removing it.
Result<> remove(const std::string& cgroup);

}  // namespace pmix_custom::job_cgroup
