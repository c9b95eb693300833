// The stack of a rank that has crashed, from the core file that the kernel has written.
#pragma once

#include "inspect/sampler/process_sampler.h"

namespace pmix_custom::sampler {

// `directory` is where the process was working. The group's command is the file's path, and without frames its note
// says why there are none.
StackGroup stack_in_core(Target target, const std::string& directory, size_t memory_bytes);

}  // namespace pmix_custom::sampler
