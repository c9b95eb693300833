// Holds a thread still for a moment, as a debugger would.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/result.h"

namespace pmix_custom::sampler {

// The error says in the user's words why it could not be paused.
Result<> while_paused(pid_t thread, const std::function<void()>& action);

}  // namespace pmix_custom::sampler
