// Puts the agent under its job's limits on memory and devices, through a cgroup of our own inside the job's.
//
// The cgroup lies beside the steps' and not in one, because Slurm waits for those to empty before it calls fini().
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom::keeper::job_cgroup {

// Returns the directories: under v1 one for each of the two limits that Slurm has set up, and under v2 one for both.
std::vector<std::string> make(pid_t task, StepId step);

// An eventfd. Under cgroup v1 it counts the times that the task's step has run out of memory, and one more when Slurm
// removes the step's cgroup with its count of kills. Newer kernels let only root ask for that.
Fd watch_memory(pid_t task);

Result<> enter(const std::string& cgroup);

// Kills whatever is left in the cgroup. The job's cgroup goes too if it is then empty, since ours has kept Slurm from
// removing it.
Result<> remove(const std::string& cgroup);

}  // namespace pmix_custom::keeper::job_cgroup
