// Conversions of a process's variables.
#pragma once

#include <string>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

// From and to NAME=VALUE strings. `entries` ends with a null, and may itself be null.
Environment environment_of(const char* const* entries);
std::vector<std::string> entries_of(const Environment& environment);

// Empty if it is not set.
std::string value_of(const Environment& environment, const std::string& name);

}  // namespace pmix_custom
