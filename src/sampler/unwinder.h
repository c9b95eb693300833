// Finds a thread's return addresses, with elfutils.
#pragma once

#include <vector>

#include "sampler/modules.h"
#include "sampler/snapshot.h"

namespace pmix_custom::sampler {

struct CallChain {
    std::vector<uint64_t> addresses;  // innermost first; each lies within its call
    bool is_whole = false;
};

// For the threads of one process.
class Unwinder {
public:
    Unwinder(pid_t pid, const Modules& modules, const Memory& memory);
    Unwinder(const Unwinder&) = delete;
    Unwinder& operator=(const Unwinder&) = delete;

    CallChain unwind(Snapshot snapshot);

private:
    CallChain walk();
    bool read_word(uint64_t address, uint64_t& word);
    bool is_outermost(uint64_t address) const;

    pid_t pid_;
    const Modules& modules_;
    const Memory& memory_;

    // Of the present walk
    Snapshot snapshot_;
    uint64_t end_of_frames_ = 0;  // just above the last return address that was read
    bool lacked_frame_pointer_ = false;
};

}  // namespace pmix_custom::sampler
