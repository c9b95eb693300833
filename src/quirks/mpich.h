// All that only MPICH and its relatives need of us.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/layout.h"

namespace pmix_custom::mpich {

// The value of PMI_process_mapping, such as "(vector,(0,2,4),(2,1,3))": from node 0, two nodes of four ranks each, then
// one of three. Readers start over if ranks remain. Nodes are numbered in the order of their lowest ranks.
// A layout that is too irregular for `max_bytes` has none, and MPICH then compares host names.
std::optional<std::string> process_mapping(const std::vector<NodeId>& node_of_rank, size_t max_bytes);

// The variables that a task gets unless its job has set them, in a step that serves PMI and in one that does not.
Environment defaults_with_pmi(const Layout& layout, bool has_process_mapping);
Environment defaults_without_pmi();

// What makes each MPICH program run alone. MPICH 5 aborts where it finds PMIx and no PMI.
inline constexpr const char* how_to_run_alone = "set SLURM_PMIX_PMI=no, or with MPICH 5 use --mpi=none";

// Whether only Hydra has this key. MPICH 4.2.0 and 4.2.1 on PMIx ask any rank for it, and within one node libpmix waits
// 2 s for each such key.
inline bool is_hydras_key(std::string_view key) {
    return key == "PMI_hwloc_xmlfile" || key == "PMI_mpi_memory_alloc_kinds";
}

// A quick test of a packed request, which is true of every one for such a key.
inline bool may_name_hydras_key(std::string_view request) {
    return request.find("PMI_") != std::string_view::npos;
}

// The variables that Hydra gives a rank.
Environment hydra_variables(const Layout& layout, Rank rank);

}  // namespace pmix_custom::mpich
