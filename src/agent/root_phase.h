// The agent's way from root to the job's user.
#pragma once

#include <span>
#include <string>

#include "agent/directories.h"
#include "agent/footprint.h"
#include "base/process_state.h"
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

// Makes the step's footprint, leaves a keeper behind, and becomes the job's user in the job's mounts and cgroup.
// After an error the process may still be root, and must do nothing but say so. `title` is for the keeper.
Result<FromRoot> leave_root(const launch::SiteInfo& site, const std::string& machine_xml, Hook& first,
                            std::span<char> title);

}  // namespace pmix_custom
