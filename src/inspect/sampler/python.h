// A Python program's own frames, from the user's py-spy, which is confined while it runs.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"
#include "inspect/stacks.h"

namespace pmix_custom::sampler {

// Runs a program that the user has chosen. The sampler is outside the step, and under cgroup v1 outside the job's
// limit on CPUs too. So the program gets a rank's CPUs and a few seconds, and can stop no process.
// Returns its standard output. The error completes a sentence that starts with the program's name.
Result<std::string> run_confined(const std::vector<std::string>& command, pid_t rank);

// A Python program's own frames, from py-spy.
class PythonStacks {
public:
    // With the py-spy that the process itself would find. The error is a hint for the user.
    static Result<PythonStacks> of(pid_t pid);

    // From what `py-spy dump` prints.
    explicit PythonStacks(std::string_view dump);

    // Innermost first.
    std::vector<StackFrame> frames_of(pid_t thread, bool is_main_thread, uint64_t stack_pointer) const;

private:
    struct Thread {
        uint64_t id = 0;  // the kernel's, or before Python 3.11 the address of a pthread_t
        bool is_main = false;
        std::vector<StackFrame> frames = {};
    };

    std::vector<Thread> threads_;
};

}  // namespace pmix_custom::sampler
