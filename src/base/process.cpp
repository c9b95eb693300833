#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom {

std::vector<std::string> strings_of(const char* const* array) {
    std::vector<std::string> strings;
    for (; array != nullptr && *array != nullptr; ++array) strings.emplace_back(*array);
    return strings;
}

std::optional<std::string> find_program(const std::string& name, const std::string& search_path,
                                        const std::string& directory) {
    const std::string places = (name.find('/') == std::string::npos ? search_path : "") + ":.";
    for (const std::string_view place : split(places, ":")) {
        std::string path = name.starts_with('/') ? name : fmt::format("{}/{}", place, name);
        if (!path.starts_with('/')) path = fmt::format("{}/{}", directory, path);
        struct stat status {};
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0) return path;
    }
    return std::nullopt;
}

void ChildProcess::signal(int number) const {
    if (!wait_status_) kill(pid_, number);
}

// A wait with a limit polls, because SIGCHLD may be Slurm's and a pidfd needs a recent kernel.
std::optional<int> ChildProcess::wait(Duration timeout) {
    const TimePoint due = from_now(timeout);
    for (Duration pause = 100us; !wait_status_; pause = std::min<Duration>(pause + pause / 8, 10ms)) {
        int status = 0;
        if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, timeout == no_deadline ? 0 : WNOHANG)) != 0) {
            wait_status_ = status;
        } else if (from_now(0s) >= due) {
            break;
        } else {
            std::this_thread::sleep_for(pause);
        }
    }
    return wait_status_;
}

Result<ChildProcess> start_process(const ProcessOptions& options) {
    const CStrings arguments(options.arguments);
    const CStrings environment(options.environment);

    // Copies above the targets, so that placing one descriptor can't overwrite the next.
    const int count = static_cast<int>(options.descriptors.size());
    const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    std::vector<Fd> sources;
    for (const int fd : options.descriptors) {
        sources.emplace_back(fcntl(fd < 0 ? nothing.get() : fd, F_DUPFD_CLOEXEC, count));
        if (!sources.back()) return fail_errno(options.program);
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; target < count; ++target) {
        posix_spawn_file_actions_adddup2(&actions, sources[static_cast<size_t>(target)].get(), target);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = -1;
    const int error =
        posix_spawn(&pid, options.program.c_str(), &actions, &attributes, arguments.get(), environment.get());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return ChildProcess(pid);
    errno = error;
    return fail_errno(options.program);
}

}  // namespace pmix_custom
