// Finds a thread's return addresses.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "inspect/sampler/modules.h"
#include "inspect/sampler/snapshot.h"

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

// /proc has no frame pointer for a sleeping thread, and on x86-64 the caller of a function that is built with one can't
// be found without it. A frame pointer points at the function's frame record: the caller's own frame pointer, and the
// return address.
inline constexpr unsigned x86_frame_pointer = 6;  // by DWARF's numbers

// For the function that is at `address`, and whose stack pointer is known. Earlier calls leave records behind that look
// as good as the true one. So a record counts only if it lies where the function's own code has put it, or if its
// caller calls this very function. And `leads_to_start` has to confirm that the whole stack unwinds from it.
std::optional<uint64_t> find_frame_pointer(const Modules& modules, const Memory& memory, uint64_t address,
                                           uint64_t stack_pointer, const std::function<bool(uint64_t)>& leads_to_start);

}  // namespace pmix_custom::sampler
