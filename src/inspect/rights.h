// What keeps the sampler from reading a stack, in the user's words. `doctor` and the pictures say the same.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/result.h"

namespace pmix_custom {

// The setting of this host, if any, that limits the reading of threads that sleep.
std::optional<std::string> yama_limit();

// Why the kernel has just refused a perf event, going by errno.
Failure perf_refusal();

// Whether the process has capabilities in our own user namespace. The kernel hides such a one from the sampler.
bool has_privileges(pid_t pid);

}  // namespace pmix_custom
