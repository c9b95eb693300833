// Makes the job's other steps known to libpmix.
#pragma once

#include <vector>

#include "pmix/bridge.h"

namespace pmix_custom::pmix {

// Registers other steps of the job with libpmix, which can say nothing of a namespace that it has not been told of.
// `done` gets the size of each.
void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done);

}  // namespace pmix_custom::pmix
