#include "base/process_state.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/directory.h"
#include "base/text.h"

namespace pmix_custom::process_state {
namespace {

constexpr size_t max_proc_bytes = 65536;

// The fields of /proc/PID/stat from the third on, at their numbers in proc(5). They are empty if the process has gone.
std::vector<std::string> stat_fields(pid_t pid) {
    constexpr size_t last_field = 52;
    const std::string line = read_file(fmt::format("/proc/{}/stat", pid), max_proc_bytes).value_or("");
    // The second field is the command, which may hold anything.
    const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), " \n");
    std::vector<std::string> numbered(3);
    numbered.insert(numbered.end(), fields.begin(), fields.end());
    numbered.resize(last_field + 1);
    return numbered;
}

bool waits_for_child(pid_t pid) {
    constexpr auto waits = std::to_array<std::string_view>({"do_wait", "sigsuspend", "do_sigtimedwait"});
    return starts_with_any(read_file(fmt::format("/proc/{}/wchan", pid), max_proc_bytes).value_or(""), waits);
}

// The resident pages of the largest among a process and its nearest descendants.
uint64_t largest_in_family_of(pid_t head) {
    constexpr size_t most_members = 64;
    uint64_t largest = 0;
    std::vector<pid_t> family{head};
    for (size_t next = 0; next < std::min(family.size(), most_members); ++next) {
        largest = std::max(largest, usage_of(family[next]).value_or(Usage()).resident_pages);
        const auto children = Children(family[next]).now().value_or(std::vector<pid_t>());
        family.insert(family.end(), children.begin(), children.end());
    }
    return largest;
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

// Otherwise we may not trace it, and /proc shows 0 whatever its status is.
bool has_our_credentials(pid_t pid) {
    const std::string status = read_file(fmt::format("/proc/{}/status", pid), max_proc_bytes).value_or("");
    const auto says = [&](const std::string& line) { return status.find(line) != std::string::npos; };
    return says(fmt::format("\nUid:\t{0}\t{0}\t{0}\t", geteuid())) &&
           says(fmt::format("\nGid:\t{0}\t{0}\t{0}\t", getegid())) && says("\nCapPrm:\t0000000000000000\n");
}

bool is_frozen(pid_t pid) {
    const auto says = [cgroup = cgroup_of(pid, "freezer")](const char* file, std::string_view word) {
        return cgroup && read_file(*cgroup + file, max_proc_bytes).value_or("").find(word) != std::string::npos;
    };
    return says("/cgroup.events", "frozen 1") || says("/freezer.state", "FROZEN");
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
    return (kill(pid, 0) != 0 && errno == ESRCH) || stat_fields(pid)[3] == "Z";
}

std::optional<int> wait_status(pid_t pid, const Fd& pidfd) {
    auto of_zombie = parse_number<int>(stat_fields(pid)[52]);
    if (of_zombie == 0 && !has_our_credentials(pid)) of_zombie.reset();
    const auto of_reaped = status_of_reaped(pidfd);
    return of_reaped ? of_reaped : of_zombie;
}

Children::Children(pid_t parent)
    : list_(open(fmt::format("/proc/{0}/task/{0}/children", parent).c_str(), O_RDONLY | O_CLOEXEC)) {}

std::optional<std::vector<pid_t>> Children::now() const {
    lseek(list_.get(), 0, SEEK_SET);
    const auto list = read_rest(list_, "the list of children", 16 * max_proc_bytes);
    if (!list) return std::nullopt;
    std::vector<pid_t> children;
    for (const std::string_view word : split(*list, " \n")) children.push_back(parse_number<pid_t>(word).value_or(0));
    return children;
}

std::optional<std::string> cgroup_of(pid_t pid, std::string_view controller) {
    const std::string lines = read_file(fmt::format("/proc/{}/cgroup", pid), max_proc_bytes).value_or("");
    const auto path_after = [&](const std::string& key) -> std::optional<std::string> {
        const size_t start = lines.find(key);
        if (start == std::string::npos) return std::nullopt;
        return lines.substr(start + key.size(), lines.find('\n', start) - start - key.size());
    };
    if (const auto v1 = path_after(fmt::format(":{}:", controller)))
        return fmt::format("/sys/fs/cgroup/{}{}", controller, *v1);
    if (const auto v2 = path_after("0::")) return "/sys/fs/cgroup" + *v2;
    return std::nullopt;
}

std::vector<uint64_t> sockets_of(pid_t pid) {
    std::vector<uint64_t> inodes;
    for (const std::filesystem::path& descriptor : entries_of(fmt::format("/proc/{}/fd", pid))) {
        std::error_code closed_meanwhile;
        const std::string target = std::filesystem::read_symlink(descriptor, closed_meanwhile);
        const auto words = split(target, ":[]");
        if (words.size() == 2 && words[0] == "socket") inodes.push_back(parse_number<uint64_t>(words[1]).value_or(0));
    }
    return inodes;
}

std::optional<Usage> usage_of(pid_t pid) {
    const auto fields = stat_fields(pid);
    if (fields[3].empty()) return std::nullopt;
    const auto number = [&](size_t field) { return parse_number<int64_t>(fields[field]).value_or(0); };
    const Duration tick = Duration(1s) / sysconf(_SC_CLK_TCK);
    return Usage{fields[3].front(), (number(14) + number(15)) * tick, static_cast<uint64_t>(number(24))};
}

// A wrapper waits for its child, or is much smaller than the program. A program with helpers of its own is neither.
// A child counts by its whole family: in `timeout 60 program | grep word`, grep is larger than timeout.
pid_t program_behind(pid_t task) {
    constexpr int most_wrappers = 16;
    constexpr uint64_t counting_error = 256;  // the kernel keeps each CPU's pages apart for a while
    pid_t program = task;
    for (int depth = 0; depth < most_wrappers; ++depth) {
        std::pair<uint64_t, pid_t> largest;
        for (const pid_t child : Children(program).now().value_or(std::vector<pid_t>())) {
            largest = std::max(largest, std::pair(largest_in_family_of(child), child));
        }
        const bool dwarfed = largest.first > 2 * usage_of(program).value_or(Usage()).resident_pages + counting_error;
        if (largest.first == 0 || (!dwarfed && !waits_for_child(program))) break;
        program = largest.second;
    }
    return program;
}

std::string ptrace_scope() {
    return std::string(trim(read_file("/proc/sys/kernel/yama/ptrace_scope", 16).value_or("0")));
}

bool is_stopped(pid_t pid) {
    const std::string state = stat_fields(pid)[3];
    return state == "T" || state == "t" || (state != "R" && is_frozen(pid));
}

}  // namespace pmix_custom::process_state
