// Runs a program that the user has chosen. The sampler is outside the step, and under cgroup v1 outside the job's
// limits on CPUs and devices too. So the program gets a rank's CPUs, no device and a few seconds, and it can stop no
// process.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"

namespace pmix_custom::sampler {

// Returns its standard output. The error completes a sentence that starts with the program's name.
Result<std::string> run_confined(const std::vector<std::string>& command, pid_t rank);

}  // namespace pmix_custom::sampler
