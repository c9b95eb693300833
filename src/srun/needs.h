// Reads from the users' commands what their tasks need.
#pragma once

#include <cstdint>

#include "job/task_needs.h"
#include "srun/command_line.h"

namespace pmix_custom {

// `search_path` is srun's PATH.
TaskNeeds needs_of(const std::vector<Component>& components, const std::string& search_path, uint32_t ranks);

}  // namespace pmix_custom
