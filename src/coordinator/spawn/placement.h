// Chooses the nodes of a spawned step.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "coordinator/spawn/allocation.h"
#include "job/program.h"

namespace pmix_custom {

// The host of each new rank: on CPUs that no rank has while there are any, and then beside other steps' ranks.
// The new ranks never share a CPU among themselves. `busy` counts the ranks on each host.
Result<std::vector<std::string>> place(const std::vector<Program>& programs, const Allocation& allocation,
                                       const std::map<std::string, uint32_t>& busy);

}  // namespace pmix_custom
