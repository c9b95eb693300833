// The bounds on the agent's own data. They hold whether or not a cgroup charges it to the job.
#pragma once

#include <sys/types.h>

#include "job/settings.h"

namespace pmix_custom {

// To what a step of that many tasks can need.
void limit_memory_for(const Settings& settings, uint32_t tasks);

// To a little more than Slurm gave the step on this node, which a task's limits show once it runs its program.
void limit_memory_like(pid_t task);

// 0 if there is none.
uint32_t memory_limit_mib(pid_t agent);

}  // namespace pmix_custom
