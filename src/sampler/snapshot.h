// A thread's registers and the top of its stack, taken without stopping it.
//
// Stopping a thread, as a debugger does, ends a blocked write or recv early and makes some calls fail with EINTR. No
// check beforehand can rule that out, since the thread may enter such a call at any moment. So none is ever stopped:
// /proc has the registers of one that sleeps, and a perf event samples one that runs.
#pragma once

#include <map>

#include "base/time.h"
#include "sampler/memory.h"

namespace pmix_custom::sampler {

struct Snapshot {
    bool is_running = false;
    // By DWARF's numbers. A sleeper has only its stack pointer and its program counter.
    std::map<unsigned, uint64_t> registers;
    std::string stack;  // from the stack pointer up. Outer frames lie beyond, and change rarely.
};

// The error says in the user's words what the thread is doing, and why that is all that we can see.
Result<Snapshot> take_snapshot(pid_t pid, pid_t thread, const Memory& memory, Duration patience);

}  // namespace pmix_custom::sampler
