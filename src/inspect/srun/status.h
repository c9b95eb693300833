// Tells `pmix-custom status` what a running step is doing.
#pragma once

#include "coordinator/coordinator.h"
#include "peer/siblings.h"
#include "protocol/inspection.h"

namespace pmix_custom {

StepStatus status_from(const Coordinator& coordinator, const AgentLinks::Statuses& nodes);
void serve_status(Coordinator& coordinator, Siblings& siblings, std::optional<ProcessId> parent);

}  // namespace pmix_custom
