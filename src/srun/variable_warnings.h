// Finds the variables of a job that won't do what its user thinks.
#pragma once

#include <string>
#include <vector>

#include "job/settings.h"

namespace pmix_custom {

// One line for each: a value that was ignored, a misspelt SLURM_PMIX_*, or a PMIX_MCA_* with which no client can use
// our server.
std::vector<std::string> variable_warnings(const Environment& job, const Settings& settings);

}  // namespace pmix_custom
