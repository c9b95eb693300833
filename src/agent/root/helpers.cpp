#include "agent/root/helpers.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "protocol/timing.h"

namespace pmix_custom {

pid_t start_helper(const User& user, const Fd& mounts, const std::function<void()>& action) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
        if (become(user, mounts)) action();
    } catch (const std::exception& error) {
        log::error("{}", error.what());
    }
    _exit(0);
}

void await_helper(pid_t helper) {
    if (helper > 0) reap(helper, timing::keeper_patience);
}

sigset_t block_sigchld() {
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_changed, nullptr);
    return child_changed;
}

std::optional<int> reap(pid_t child, Duration patience) {
    const sigset_t child_changed = block_sigchld();
    const TimePoint due = std::chrono::steady_clock::now() + patience;
    const timespec pause{0, 100'000'000};
    int status = 0;
    do {
        if (waitpid(child, &status, WNOHANG | WUNTRACED) != child) {
            sigtimedwait(&child_changed, nullptr, &pause);
        } else if (WIFSTOPPED(status)) {
            break;
        } else {
            return status;
        }
    } while (std::chrono::steady_clock::now() < due);
    kill(child, SIGKILL);
    return std::nullopt;
}

}  // namespace pmix_custom
