// The agent's parent, which cleans up after it.
#pragma once

#include <span>

#include "agent/root/footprint.h"
#include "protocol/launch.h"

namespace pmix_custom {

// The life of the agent's parent, which stays root so that nothing is left of a step however it ends: the user can stop
// or kill the agent, and slurmstepd can die. It reads nothing of a user's. If the agent dies, it has a helper tell
// srun. It waits for the step's end, gives the agent time for its goodbyes, and removes the footprint. `title` is the
// process's argv[0], which it overwrites with its own name.
[[noreturn]] void keep(pid_t agent, const launch::SiteInfo& site, const Footprint& footprint, const Fd& jobs_mounts,
                       std::span<char> title);

}  // namespace pmix_custom
