// Follows the verdict on a crashed rank with the top of its stack, if its node can read a core file of it.
#pragma once

#include "coordinator/coordinator.h"

namespace pmix_custom {

// The tasks are signalled meanwhile, and srun waits for it no longer than for any node's last report.
void show_stack_of_crash(Coordinator& coordinator, Srun& srun);

}  // namespace pmix_custom
