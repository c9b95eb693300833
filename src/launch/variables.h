// Which of a job's variables reach its agent, and which of a task's are ours.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/ids.h"

namespace pmix_custom::launch {

// Names the variables that we have given a task, with commas between them.
inline constexpr const char* list_of_ours = "SLURM_PMIX_CUSTOM_VARIABLES";

// Those that came from an outer step, that list included. They are wrong in an inner step and in a submitted job.
std::vector<std::string> inherited_from_us(const Environment& environment);

// Whether the agent has any use for a variable of the job.
bool concerns_agent(std::string_view name);

// Whether the agent may set that variable for the libraries that it loads. It runs outside the job's limits, so no
// variable that could name code to load is among these.
bool passes_to_libraries(std::string_view name);

}  // namespace pmix_custom::launch
