// Which of a job's variables reach its agent.
#pragma once

#include <string_view>

namespace pmix_custom::launch {

// Whether the agent has any use for a variable of the job.
bool concerns_agent(std::string_view name);

// Whether the agent may set that variable for the libraries that it loads. It runs outside the job's limits, so no
// variable that could name code to load is among these.
bool passes_to_libraries(std::string_view name);

}  // namespace pmix_custom::launch
