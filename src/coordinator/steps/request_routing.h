// Passes requests on, between ranks, steps and the user.
#pragma once

#include "coordinator/coordinator.h"
#include "coordinator/steps/time_left.h"
#include "peer/siblings.h"

namespace pmix_custom {

// Serves the requests that need no state of their own: each is passed on to the agents, the other steps or the user.
void route_requests(Coordinator& coordinator, Siblings& siblings, Srun& srun, TimeLeft& time_left);

}  // namespace pmix_custom
