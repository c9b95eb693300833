#include "agent/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "agent/directories.h"
#include "agent/witness.h"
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

sigset_t block_sigchld() {
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_changed, nullptr);
    return child_changed;
}

// The child's wait status, or nothing if it had to be killed.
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

pid_t fork_as(const User& user, const std::function<void()>& action) {
    const pid_t child = fork();
    if (child != 0) return child;
    try {
        if (become(user)) action();
    } catch (const std::exception& error) {
        log::error("{}", error.what());
    }
    _exit(0);
}

// Returns when the step is over, or with the agent's wait status if that ends first.
std::optional<int> await_step_or_agent(pid_t agent) {
    const sigset_t child_changed = block_sigchld();
    const Fd signals(signalfd(-1, &child_changed, SFD_CLOEXEC | SFD_NONBLOCK));
    std::array<pollfd, 2> events = {{{launch::lifeline_fd, POLLRDHUP, 0}, {signals.get(), POLLIN, 0}}};
    for (int status = 0; events[0].revents == 0;) {
        if (waitpid(agent, &status, WNOHANG) == agent) return status;
        TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1));
        signalfd_siginfo ignored{};
        while (read(signals.get(), &ignored, sizeof ignored) > 0) continue;
    }
    return std::nullopt;
}

}  // namespace

void run_as(const User& user, const std::function<void()>& action) {
    if (const pid_t child = fork_as(user, action); child > 0) reap(child, timing::keeper_patience);
}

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

void keep(pid_t agent, const launch::SiteInfo& site, const std::string& directory, const User& user,
          std::span<char> title) {
    // A hook must see its socket close if the agent dies.
    close(launch::calls_fd);
    close_from(launch::first_free_fd);
    rename_process(title);

    std::optional<int> status = await_step_or_agent(agent);
    if (!status) status = reap(agent, timing::longest_goodbye + timing::keeper_patience);
    if (status != 0) {
        if (!status) {
            log::error("the agent was stopped or did not finish, and has been killed");
        } else if (WIFSIGNALED(*status)) {
            log::error("the agent was killed by signal {} ({})", WTERMSIG(*status), strsignal(WTERMSIG(*status)));
        }
        const pid_t witness = fork_as(user, [&] { report_agent_ended(site, status.value_or(SIGKILL)); });
        pollfd lifeline{launch::lifeline_fd, POLLRDHUP, 0};
        TEMP_FAILURE_RETRY(poll(&lifeline, 1, -1));
        // Root never walks a directory that a user can write to.
        run_as(user, [&] {
            remove_step_files(directory);
            remove_orphaned_segments();
        });
        if (witness > 0) reap(witness, timing::keeper_patience);
    }
    if (rmdir(directory.c_str()) != 0) log::error("{}", errno_text("can't remove " + directory));
    _exit(0);
}

}  // namespace pmix_custom
