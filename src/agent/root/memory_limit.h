// The bound on the agent's own data. It holds whether or not a cgroup charges the agent to the job.
#pragma once

#include <sys/types.h>

#include "job/settings.h"

namespace pmix_custom {

// To what a step of that many tasks can need.
void limit_memory_for(const Settings& settings, uint32_t tasks);

// 0 if there is none.
uint32_t memory_limit_mib(pid_t agent);

}  // namespace pmix_custom
