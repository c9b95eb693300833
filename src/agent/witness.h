// Tells the coordinator that a node's agent has ended without a goodbye. From afar that looks like an outage.
#pragma once

#include "protocol/control.h"
#include "protocol/launch.h"

namespace pmix_custom {

// It reads the ticket and dials, so it is for a process that has dropped root. It waits for as long as srun is
// stopped or out of reach, so the caller bounds it.
void report_agent_ended(const launch::SiteInfo& site, const control::AgentEnded& ended);

}  // namespace pmix_custom
