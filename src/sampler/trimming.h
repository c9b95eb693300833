// Cuts a raw stack down to what tells one rank's place from another's.
#pragma once

#include "job/stacks.h"

namespace pmix_custom::sampler {

bool is_in_interpreter(const StackFrame& frame);

// The `python` frames, if any, stand for the interpreter's. The group has no ranks yet.
StackGroup trimmed(std::vector<StackFrame> frames, const std::vector<StackFrame>& python, bool is_running);

}  // namespace pmix_custom::sampler
