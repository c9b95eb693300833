// The layout in the form that MPICH reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

// The value of PMI_process_mapping, such as "(vector,(0,2,4),(2,1,3))": from node 0, two nodes of four ranks each, then
// one of three. Readers start over if ranks remain. Nodes are numbered in the order of their lowest ranks.
// A layout that is too irregular for `max_bytes` has none, and MPICH then compares host names.
std::optional<std::string> process_mapping(const std::vector<NodeId>& node_of_rank, size_t max_bytes);

}  // namespace pmix_custom
