// Samples a process's threads, within the memory that the job can spare.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>

#include "base/time.h"
#include "inspect/stacks.h"

namespace pmix_custom::sampler {

// The sampler shares the job's limit on memory, and must never be the cause of a rank's death.
// Makes this process and its children the kernel's first choice of a victim, and bounds their data.
void limit_appetite(size_t bytes);

// Exits with the code by which the agent knows the cause. elfutils wants this attribute, and not [[noreturn]].
__attribute__((noreturn)) void exit_for_lack_of_memory();

struct Target {
    Rank rank = 0;
    pid_t pid = 0;
};

// Samples every thread of one process after another.
// `report` gets a group for each thread, and a process's main thread last.
void sample_all(std::vector<Target> targets, size_t memory_bytes, const std::function<void(const StackGroup&)>& report);

}  // namespace pmix_custom::sampler
