#include "linux/process_state.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "linux/cgroup.h"

namespace pmix_custom::process_state {
namespace {

constexpr size_t max_proc_bytes = 65536;

// The fields of /proc/PID/stat from the third on, at their numbers in proc(5). All are empty if the process has gone.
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

// For a process that we may not trace, /proc shows the exit status 0 whatever the true one is.
bool may_trace(pid_t pid) {
    char target = 0;
    return readlink(fmt::format("/proc/{}/exe", pid).c_str(), &target, 1) >= 0 || errno == ENOENT;
}

// A main thread that has called pthread_exit shows as a zombie with no memory or files, while the others run.
pid_t live_thread_of(pid_t pid) {
    const auto threads = stat_fields(pid)[3] == "Z" ? threads_of(pid) : std::vector<pid_t>();
    return threads.size() > 1 ? threads[1] : pid;
}

uint64_t number_in_status(pid_t pid, std::string_view name) {
    return counter_in(status_of(live_thread_of(pid)), name);
}

}  // namespace

// A process may be in 65,536 groups, which are all listed.
std::string status_of(pid_t pid) {
    return read_file(fmt::format("/proc/{}/status", pid), size_t{1} << 20U).value_or("");
}

// The call goes by its number, since a build with RHEL 8's headers, which lack its name, may run on a newer kernel.
Fd open_pidfd(pid_t pid) {
    constexpr long pidfd_open = 434;
    return Fd(static_cast<int>(syscall(pidfd_open, pid, 0)));
}

bool has_exited(pid_t pid) {
    if (kill(pid, 0) != 0 && errno == ESRCH) return true;
    const auto fields = stat_fields(pid);
    return fields[3] == "Z" && parse_number<uint32_t>(fields[20]) <= 1U;
}

// SIGKILL stays pending for the whole process until that is reaped.
bool is_dying(pid_t pid) {
    constexpr std::string_view name = "\nShdPnd:";
    const std::string status = status_of(pid);
    const size_t at = status.find(name);
    const uint64_t pending = at == std::string::npos ? 0 : std::strtoull(&status[at + name.size()], nullptr, 16);
    return (pending & (1U << (SIGKILL - 1U))) != 0 || has_exited(pid);
}

bool may_dump_core(pid_t pid) {
    rlimit limit{};
    return prlimit(pid, RLIMIT_CORE, nullptr, &limit) == 0 && limit.rlim_cur > 0;
}

std::optional<int> wait_status(pid_t pid, const Fd& pidfd) {
    const auto of_zombie = may_trace(pid) ? parse_number<int>(stat_fields(pid)[52]) : std::nullopt;
    const auto of_reaped = status_of_reaped(pidfd);
    return of_reaped ? of_reaped : of_zombie;
}

Fd open_children(pid_t parent, pid_t thread) {
    return Fd(open(fmt::format("/proc/{}/task/{}/children", parent, thread).c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<std::vector<pid_t>> Children::now() const {
    lseek(list_.get(), 0, SEEK_SET);
    const auto list = read_rest(list_, "the list of children", 16 * max_proc_bytes);
    if (!list) return std::nullopt;
    std::vector<pid_t> children;
    for (const std::string_view word : split(*list, " \n")) children.push_back(parse_number<pid_t>(word).value_or(0));
    return children;
}

std::vector<pid_t> threads_of(pid_t pid) {
    std::vector<pid_t> threads;
    for (const std::filesystem::path& entry : entries_of(fmt::format("/proc/{}/task", pid))) {
        if (const auto thread = parse_number<pid_t>(entry.filename().native())) threads.push_back(*thread);
    }
    return threads;
}

std::vector<pid_t> family_of(pid_t head) {
    constexpr size_t most_members = 1024;
    std::vector<pid_t> family{head};
    for (size_t next = 0; next < family.size() && family.size() < most_members; ++next) {
        const pid_t member = family[next];
        for (const pid_t thread : threads_of(member)) {
            const auto children = Children(member, thread).now().value_or(std::vector<pid_t>());
            family.insert(family.end(), children.begin(), children.end());
        }
    }
    family.resize(std::min(family.size(), most_members));
    return family;
}

bool waits_for_child(pid_t pid) {
    // The kernel's names for wait(), and for the sleeps of programs such as timeout, which wait for SIGCHLD.
    constexpr auto waits = std::to_array<std::string_view>({"do_wait", "sigsuspend", "do_sigtimedwait"});
    return starts_with_any(read_file(fmt::format("/proc/{}/wchan", pid), max_proc_bytes).value_or(""), waits) &&
           threads_of(pid).size() == 1 && !Children(pid).now().value_or(std::vector<pid_t>()).empty();
}

std::string name_of(pid_t pid) {
    return std::string(trim(read_file(fmt::format("/proc/{}/comm", pid), max_proc_bytes).value_or("")));
}

bool has_socket(pid_t pid, const std::function<bool(uint64_t inode)>& test) {
    const auto descriptors = entries_of(fmt::format("/proc/{}/fd", live_thread_of(pid)));
    return std::any_of(descriptors.rbegin(), descriptors.rend(), [&](const std::filesystem::path& descriptor) {
        std::array<char, 32> target{};
        if (readlink(descriptor.c_str(), target.data(), target.size() - 1) <= 0) return false;
        const auto words = split(target.data(), ":[]");
        return words.size() == 2 && words[0] == "socket" && test(parse_number<uint64_t>(words[1]).value_or(0));
    });
}

std::vector<uint64_t> sockets_of(pid_t pid) {
    std::vector<uint64_t> inodes;
    has_socket(pid, [&](uint64_t inode) {
        inodes.push_back(inode);
        return false;
    });
    return inodes;
}

std::optional<Usage> usage_of(pid_t pid) {
    const auto fields = stat_fields(live_thread_of(pid));
    if (fields[3].empty()) return std::nullopt;
    const auto number = [&](size_t field) { return parse_number<int64_t>(fields[field]).value_or(0); };
    const Duration tick = Duration(1s) / sysconf(_SC_CLK_TCK);
    return Usage{fields[3].front(), (number(14) + number(15)) * tick, static_cast<uint32_t>(number(20)),
                 static_cast<uint64_t>(number(24) * sysconf(_SC_PAGESIZE) / 1024)};
}

uint64_t peak_memory_kib(pid_t pid) {
    return number_in_status(pid, "VmHWM:");
}

uint64_t anonymous_memory_kib(pid_t pid) {
    return number_in_status(pid, "RssAnon:");
}

std::vector<uint32_t> cpus_of(pid_t thread) {
    std::array<cpu_set_t, 16> mask{};  // room for 16,384
    std::vector<uint32_t> cpus;
    if (sched_getaffinity(thread, sizeof mask, mask.data()) != 0) return cpus;
    const auto count = static_cast<size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
    for (uint32_t cpu = 0; cpus.size() < count; ++cpu) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.data()) != 0) cpus.push_back(cpu);
    }
    return cpus;
}

bool is_stopped(pid_t pid) {
    const std::string state = stat_fields(live_thread_of(pid))[3];
    if (state == "T" || state == "t") return true;
    const auto cgroup = state == "R" ? std::nullopt : Cgroup::of(pid, "freezer");
    return cgroup && cgroup->is_frozen();
}

}  // namespace pmix_custom::process_state
