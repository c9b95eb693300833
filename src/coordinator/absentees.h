#pragma once

#include "coordinator/agents.h"
#include "coordinator/diagnosis.h"

namespace pmix_custom {

// Who holds up `wait`, going by what each node says of itself.
diagnosis::Absentees find_absentees(const Layout& layout, const Roll& roll, const Agents::Statuses& statuses,
                                    const control::Wait& wait);

}  // namespace pmix_custom
