// The agent's way from root to the job's user. An audit starts here: all that the agent and its keeper do as root is
// in this folder. Its inputs come from slurmstepd and from the kernel, and none from the user.
#pragma once

#include <span>
#include <string>

#include "agent/directories.h"
#include "agent/root/footprint.h"
#include "linux/process_state.h"
#include "pmix/topology.h"

namespace pmix_custom {

// What the agent takes along, because the user could not get it: the job's mounts may hide the spool, and under
// hidepid /proc hides slurmstepd, and a task until its exec.
struct FromRoot {
    Footprint footprint;  // only for its lock
    StepDirectory directory;
    pmix::Topology topology;
    process_state::Children of_slurmstepd;
};

struct RootPhase {
    launch::SiteInfo site;
    Hook first;  // the first task to call, which has shown whose step this is
    FromRoot from_root;
};

// Returns only as the job's user. After an error it tells the tasks, and exits. `title` is the process's own command
// line, which the keeper overwrites.
RootPhase run_root_phase(std::span<char> title);

}  // namespace pmix_custom
