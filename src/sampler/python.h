// A Python program's own frames, from py-spy.
#pragma once

#include <sys/types.h>

#include "job/stacks.h"

namespace pmix_custom::sampler {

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
