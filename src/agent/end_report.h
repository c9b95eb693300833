// Tells the coordinator that a node's agent has ended without a goodbye. From afar that looks like an outage.
#pragma once

#include "protocol/launch.h"

namespace pmix_custom {

// `arguments` are those of launch::role::report. The call waits for as long as srun is stopped or out of reach, so the
// keeper bounds it.
Result<> report_agent_ended(const launch::Instructions& instructions, const std::vector<std::string>& arguments);

}  // namespace pmix_custom
