// A process's variables: conversions, which of a job's reach its agent, and which of a task's are ours.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

// The job's PMIx key for the endpoint at which the agent has proved its client gate. `pmix-custom doctor` reads it.
inline constexpr const char* gate_key = "slurm.pmix_custom.gate";

// An empty filter takes every variable.
using NameFilter = std::function<bool(std::string_view name)>;

// Conversions from and to NAME=VALUE strings. `entries` ends with a null, and may itself be null.
Environment environment_of(const char* const* entries, const NameFilter& is_wanted = {});
std::vector<std::string> entries_of(const Environment& environment);

// What a process was started with, which its own setenv() does not change. Empty if we may not read it.
Environment environment_of_process(pid_t pid, const NameFilter& is_wanted = {});

// The variable's value, which is empty if it is not set.
std::string value_of(const Environment& environment, const std::string& name);

// Names the variables that we have given a task, with commas between them.
inline constexpr const char* list_of_ours = "SLURM_PMIX_CUSTOM_VARIABLES";

// The variables that came from an outer step, that list included. They are wrong in an inner step and in a submitted
// job.
std::vector<std::string> inherited_from_us(const Environment& environment);

// Whether the agent has any use for a variable of the job.
bool concerns_agent(std::string_view name);

// Whether the agent may set that variable for the libraries that it loads. It runs outside the job's limits, so no
// variable that could name code to load is among these.
bool passes_to_libraries(std::string_view name);

}  // namespace pmix_custom
