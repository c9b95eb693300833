#include "agent/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "agent/directories.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "protocol/launch.h"
#include "protocol/timing.h"

namespace pmix_custom {
namespace {

void rename_process(std::span<char> title) {
    constexpr std::string_view name = "pmix-custom-keeper";
    std::fill(title.begin(), title.end(), '\0');
    name.copy(title.data(), title.size());
    prctl(PR_SET_NAME, name.data());
}

// The child's wait status, or nothing if it had to be killed.
std::optional<int> reap(pid_t child) {
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_changed, nullptr);
    const TimePoint due = std::chrono::steady_clock::now() + timing::keeper_patience;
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

// Root never walks a directory that a user can write to.
void sweep_as(const User& user, const std::string& directory) {
    const pid_t sweeper = fork();
    if (sweeper == 0) {
        if (become(user)) {
            remove_step_files(directory);
            remove_orphaned_segments();
        }
        _exit(0);
    }
    if (sweeper > 0) reap(sweeper);
}

}  // namespace

void close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    std::vector<int> open;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        open.push_back(parse_number<int>(entry.path().filename().native()).value_or(-1));
    }
    for (const int fd : open) {
        if (fd >= first) close(fd);
    }
}

void keep(pid_t agent, const std::string& directory, const User& user, std::span<char> title) {
    // A hook must see its socket close if the agent dies.
    close(launch::calls_fd);
    close_from(launch::lifeline_fd + 1);
    rename_process(title);

    pollfd lifeline{launch::lifeline_fd, POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&lifeline, 1, -1));

    const std::optional<int> status = reap(agent);
    if (!status) {
        log::error("the agent was stopped or did not finish, and has been killed");
    } else if (WIFSIGNALED(*status)) {
        log::error("the agent was killed by signal {} ({})", WTERMSIG(*status), strsignal(WTERMSIG(*status)));
    }
    if (status != 0) sweep_as(user, directory);
    if (rmdir(directory.c_str()) != 0) log::error("{}", errno_text("can't remove " + directory));
    _exit(0);
}

}  // namespace pmix_custom
