#include "sampler/pause.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <thread>

#include "base/process_state.h"
#include "base/time.h"

namespace pmix_custom::sampler {
namespace {

Failure not_allowed() {
    const std::string cause = errno_text();
    const std::string scope = process_state::ptrace_scope();
    if (scope == "0") return fail("it may not be traced: {}", cause);
    return fail("kernel.yama.ptrace_scope={} lets us trace {}", scope,
                scope == "1" ? "only a program that srun starts itself, or that a script starts with exec" : "nothing");
}

}  // namespace

Result<> while_paused(pid_t thread, const std::function<void()>& action) {
    constexpr Duration patience = 1s;
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return not_allowed();
    ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);

    const TimePoint due = std::chrono::steady_clock::now() + patience;
    int status = 0;
    while (waitpid(thread, &status, WNOHANG | __WALL) == 0) {
        // The kernel lets go of it when we exit.
        if (std::chrono::steady_clock::now() >= due) return fail("it did not pause");
        std::this_thread::sleep_for(100us);
    }
    if (!WIFSTOPPED(status)) return fail("it has just ended");
    action();
    // If it was a signal that stopped it first, the program must still get that.
    const bool by_signal = status >> 16 != PTRACE_EVENT_STOP;
    ptrace(PTRACE_DETACH, thread, nullptr, static_cast<long>(by_signal ? WSTOPSIG(status) : 0));
    return {};
}

}  // namespace pmix_custom::sampler
