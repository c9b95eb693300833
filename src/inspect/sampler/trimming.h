// Cuts a raw stack down to what tells one thread's place from another's.
#pragma once

#include "inspect/stacks.h"

namespace pmix_custom::sampler {

struct RawStack {
    std::vector<StackFrame> frames;  // innermost first
    bool is_running = false;
    bool is_main_thread = true;
    bool is_whole = true;
    size_t inlined_at_top = 0;  // how many of the first frames lie within the next one
    std::string note = {};
};

bool is_in_mpi(const StackFrame& frame);
// As the program has written it, for the outermost function of a call into MPI.
std::string name_of_call(std::string_view function);
// In the libraries of C, C++ or OpenMP.
bool is_in_runtime(const StackFrame& frame);
bool is_in_interpreter(const StackFrame& frame);
// Whether the path is that of one of the system's libraries, or of one of Python's.
bool is_installed(std::string_view path);

// The `python` frames stand for the interpreter's, or else their error does. The group has no ranks yet.
StackGroup trimmed(RawStack stack, const Result<std::vector<StackFrame>>& python = {});

}  // namespace pmix_custom::sampler
