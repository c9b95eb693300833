// Reads the stack of another process's main thread, with elfutils.
#pragma once

#include <sys/types.h>

#include <map>

#include "job/stacks.h"

namespace pmix_custom::sampler {

class Unwinder {
public:
    // Innermost first. The process stands still only while its return addresses are read.
    Result<std::vector<StackFrame>> frames_of(pid_t pid);

private:
    // By file and offset. A node's ranks are mostly in the same places, and debug information is slow to search.
    std::map<std::pair<std::string, uint64_t>, StackFrame> known_;
};

}  // namespace pmix_custom::sampler
