#include "base/process_state.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.h"

namespace pmix_custom::process_state {
namespace {

constexpr size_t max_proc_bytes = 65536;

// A field of /proc/PID/stat, numbered as in proc(5). Empty if the process has gone.
std::string stat_field(pid_t pid, size_t number) {
    const std::string line = read_file(fmt::format("/proc/{}/stat", pid), max_proc_bytes).value_or("");
    // The second field is the command, which may hold anything.
    const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " \n");
    return number - 3 < fields.size() ? std::string(fields[number - 3]) : std::string();
}

// PIDFD_GET_INFO, which the headers that we are built with may be too old to have.
std::optional<int> status_of_reaped(const Fd& pidfd) {
    struct PidfdInfo {
        uint64_t mask;
        uint64_t cgroup;
        std::array<uint32_t, 11> ids;
        int32_t exit_code;
    };
    constexpr uint64_t exit_wanted = 1U << 3U;
    PidfdInfo info{exit_wanted, 0, {}, 0};
    if (ioctl(pidfd.get(), _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & exit_wanted) == 0)
        return std::nullopt;
    return info.exit_code;
}

bool is_frozen(pid_t pid) {
    const std::string groups = read_file(fmt::format("/proc/{}/cgroup", pid), max_proc_bytes).value_or("");
    const auto says = [](const std::string& path, std::string_view word) {
        return read_file(path, max_proc_bytes).value_or("").find(word) != std::string::npos;
    };
    for (const std::string_view line : split(groups, "\n")) {
        const std::string_view path = line.substr(line.find(':', line.find(':') + 1) + 1);
        if (line.starts_with("0::") && says(fmt::format("/sys/fs/cgroup{}/cgroup.events", path), "frozen 1"))
            return true;
        if (line.find(":freezer:") != std::string_view::npos &&
            says(fmt::format("/sys/fs/cgroup/freezer{}/freezer.state", path), "FROZEN")) {
            return true;
        }
    }
    return false;
}

}  // namespace

Fd open_pidfd([[maybe_unused]] pid_t pid) {
#ifdef SYS_pidfd_open
    return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
#else
    return {};
#endif
}

bool has_exited(pid_t pid) {
    return (kill(pid, 0) != 0 && errno == ESRCH) || stat_field(pid, 3) == "Z";
}

std::optional<int> wait_status(pid_t pid, const Fd& pidfd) {
    // /proc shows 0 to a reader who may not trace the process, so believe that only from the pidfd, if it will say.
    const auto of_zombie = parse_number<int>(stat_field(pid, 52));
    const auto of_reaped = status_of_reaped(pidfd);
    return of_reaped ? of_reaped : of_zombie;
}

bool is_stopped(pid_t pid) {
    const std::string state = stat_field(pid, 3);
    return state == "T" || state == "t" || (state != "R" && is_frozen(pid));
}

}  // namespace pmix_custom::process_state
