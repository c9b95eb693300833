// Tells the coordinator that a node's agent has ended without a goodbye. From afar that looks like an outage.
#pragma once

#include <optional>

#include "protocol/launch.h"

namespace pmix_custom {

// It reads the ticket and dials, so it is for a process that has dropped root. It waits for as long as srun is
// stopped or out of reach, so the caller bounds it. `agent_status` is as in control::AgentEnded.
void report_agent_ended(const launch::SiteInfo& site, std::optional<int> agent_status);

}  // namespace pmix_custom
