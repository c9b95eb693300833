// Conversions of a process's variables.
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

// From and to NAME=VALUE strings. `entries` ends with a null, and may itself be null.
Environment environment_of(const char* const* entries);
Environment environment_of(const char* const* entries, const std::function<bool(std::string_view name)>& is_wanted);
std::vector<std::string> entries_of(const Environment& environment);

// What a process was started with, which its own setenv() does not change. Empty if we may not read it.
Environment environment_of_process(pid_t pid);

// Empty if it is not set.
std::string value_of(const Environment& environment, const std::string& name);

}  // namespace pmix_custom
