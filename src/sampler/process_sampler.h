// Samples every thread of one process after another.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/time.h"
#include "job/stacks.h"

namespace pmix_custom::sampler {

struct Target {
    Rank rank = 0;
    pid_t pid = 0;
};

// `report` gets a group for each thread, and a process's main thread last.
void sample_all(std::vector<Target> targets, size_t memory_bytes, const std::function<void(const StackGroup&)>& report);

}  // namespace pmix_custom::sampler
