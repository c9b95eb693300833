// The agent's way from root to the job's user.
#pragma once

#include <span>
#include <string>

#include "agent/hook.h"

namespace pmix_custom {

// Makes the step's directory, leaves a keeper behind, and becomes the job's user in the job's mounts.
// Returns that directory. After an error the process may still be root, and must do nothing but say so.
// `title` is the process's argv[0], which the keeper overwrites with its own name.
Result<std::string> leave_root(const launch::SiteInfo& site, const Hook& first, std::span<char> title);

}  // namespace pmix_custom
