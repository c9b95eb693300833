// Tells `pmix-custom status` what a running step is doing.
#pragma once

#include "coordinator/coordinator.h"
#include "peer/siblings.h"

namespace pmix_custom {

void serve_status(Coordinator& coordinator, Siblings& siblings, std::optional<ProcessId> parent);

}  // namespace pmix_custom
