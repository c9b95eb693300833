// Finds the ranks that hold up a wait.
#pragma once

#include "coordinator/agent_links.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {

// Who holds up `wait`, going by what each node says of itself.
diagnosis::Absentees find_absentees(const Layout& layout, const StepState& state, const AgentLinks::Statuses& statuses,
                                    const control::Wait& wait);

}  // namespace pmix_custom
