// The sampler shares the job's limit on memory, and must never be the cause of a rank's death.
#pragma once

#include <cstddef>

namespace pmix_custom::sampler {

// Makes this process and its children the kernel's first choice of a victim, and bounds their data.
void limit_appetite(size_t bytes);

// Exits with the code by which the agent knows the cause. elfutils wants this attribute, and not [[noreturn]].
__attribute__((noreturn)) void exit_for_lack_of_memory();

}  // namespace pmix_custom::sampler
