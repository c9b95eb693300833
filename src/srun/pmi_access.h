// Some programs can't use the PMI port, and need the descriptor. That has to be chosen before they start, when all
// that we have is their command. A miss here gives no wrong rank: pmi/caller.h has the check.
#pragma once

#include <cstdint>

#include "srun/command_line.h"

namespace pmix_custom {

// `search_path` is srun's PATH.
bool needs_pmi_descriptor(const std::vector<Component>& components, const std::string& search_path, uint32_t ranks);

}  // namespace pmix_custom
