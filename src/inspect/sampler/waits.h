// Finds out what a thread waits in, and sets a breakpoint where that call will return.
#pragma once

#include <memory>
#include <optional>

#include "inspect/holds.h"
#include "inspect/sampler/snapshot.h"
#include "inspect/sampler/trimming.h"

namespace pmix_custom::sampler {

// What a whole stack says of its thread.
struct Waiting {
    // The index of the outermost frame of a call into a library that only waits and moves data, such as MPI. A call
    // into any other library may compute for hours, so the fact that it has not returned proves nothing.
    std::optional<size_t> call;
    bool serves_library = false;  // such a library has started the thread for itself
    bool runs_program = false;    // some frame is the program's own

    static Waiting in(const std::vector<StackFrame>& frames);
};

struct ThreadsWait {
    std::string call;                     // the name of Waiting::call, if there is one
    std::optional<Breakpoint> on_return;  // set while the thread was still in that call
    std::string sleep;                    // "pause, called by main", if the thread sleeps
    bool is_known = false;                // the whole stack has been read
    bool serves_library = false;
    bool runs_program = true;  // also if that is not known
};

// Reads the threads of one process after another, with symbols but without debug information.
class WaitReader {
public:
    WaitReader();
    ~WaitReader();

    void open(pid_t pid);
    ThreadsWait read(pid_t thread);

private:
    struct State;
    std::unique_ptr<State> state_;
};

// A sleeping thread's system call.
struct Sleep {
    Hold::Kind kind = Hold::Kind::asleep;
    std::string place = {};        // "a write to /scratch/out.h5", if the call is on a file
    bool awaits_relative = false;  // reads a pipe or waits for a child, as the helpers of a healthy process do

    static Sleep of(pid_t pid, pid_t thread);
};

}  // namespace pmix_custom::sampler
