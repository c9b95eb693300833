// A Python program's own frames, from py-spy.
#pragma once

#include <sys/types.h>

#include "job/stacks.h"

namespace pmix_custom::sampler {

// Those of the main thread, innermost first. None if the node has no py-spy, or if that fails.
std::vector<StackFrame> python_frames_of(pid_t pid);

// The same, from what `py-spy dump` prints.
std::vector<StackFrame> python_frames_in(std::string_view dump, pid_t pid);

}  // namespace pmix_custom::sampler
