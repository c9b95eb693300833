#include "inspect/sampler/python.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "inspect/sampler/snapshot.h"
#include "inspect/sampler/trimming.h"
#include "job/environment.h"
#include "linux/cgroup.h"
#include "linux/datagram.h"
#include "protocol/timing.h"

namespace pmix_custom::sampler {
namespace {

// GPUs are used through ioctl(). Without fork(), nothing outlives the one process that we kill.
bool forbid_system_calls() {
    constexpr uint32_t first_of_linux_5 = 424;  // from here on are io_uring and clone3(), and on x86-64 another ABI
    const sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
    const auto load = [](size_t offset) {
        return sock_filter BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
    };
    std::vector<sock_filter> rules{
        load(offsetof(seccomp_data, arch)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, machine::audit_arch, 1, 0), refuse,
        load(offsetof(seccomp_data, nr)),   BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_of_linux_5, 0, 1),    refuse};
    // Programs probe their descriptors with ioctl(), and expect this error.
    rules.insert(rules.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY)});
    std::vector<uint32_t> forbidden{SYS_ptrace, SYS_process_vm_writev, SYS_sched_setaffinity};
#ifdef SYS_fork
    forbidden.insert(forbidden.end(), {SYS_fork, SYS_vfork});
#endif
    for (const uint32_t call : forbidden)
        rules.insert(rules.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), refuse});
    // clone() may make only threads.
    rules.insert(rules.end(),
                 {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0), allow, load(offsetof(seccomp_data, args)),
                  BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 0, 1), allow, refuse});
    const sock_fprog filter{static_cast<uint16_t>(rules.size()), rules.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

[[noreturn]] void become_confined(const CStrings& command, pid_t rank, const Fd& output) {
    std::array<cpu_set_t, 16> cpus{};  // room for 16,384
    std::array<char*, 1> no_variables{};
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(output.get(), STDOUT_FILENO) >= 0 &&
        sched_getaffinity(rank, sizeof cpus, cpus.data()) == 0 && sched_setaffinity(0, sizeof cpus, cpus.data()) == 0 &&
        forbid_system_calls()) {
        execve(command.get()[0], command.get(), no_variables.data());
    }
    _exit(127);
}

// A descriptor of a device can be passed to a task in more ways than a filter can close, so only the job's own limit
// keeps py-spy from the GPUs of other jobs.
bool is_under_device_limit_of(pid_t rank) {
    const auto cgroup_of = [](pid_t pid) { return Cgroup::of(pid, "devices").value_or(Cgroup()).directory.native(); };
    const std::string tasks = cgroup_of(rank);
    const size_t end_of_job = tasks.rfind("/step_");
    return end_of_job == std::string::npos || cgroup_of(getpid()).starts_with(tasks.substr(0, end_of_job + 1));
}

// Beside the interpreter, as in a virtual environment that was not activated, or on the process's own PATH. Both may
// lie in its container.
std::optional<std::string> find_py_spy(pid_t pid) {
    const std::filesystem::path interpreter = read_head(fmt::format("/proc/{}/cmdline", pid), 4096).c_str();
    const std::string directories =
        interpreter.parent_path().native() + ":" + value_of(environment_of_process(pid), "PATH");
    std::string search_path;
    for (const std::string_view directory : split(directories, ":")) {
        search_path += fmt::format("/proc/{}/{}/{}:", pid, directory.starts_with('/') ? "root" : "cwd", directory);
    }
    return find_program("py-spy", search_path + "/usr/local/bin:/usr/bin", "/");
}

// A package's file keeps its package, as in "torch/nn/module.py:12". Any other keeps only its name.
std::string short_path(std::string_view path) {
    constexpr std::string_view packages = "-packages/";
    const size_t start = path.rfind(packages);
    return std::string(path.substr(start == std::string_view::npos ? path.rfind('/') + 1 : start + packages.size()));
}

}  // namespace

Result<std::string> run_confined(const std::vector<std::string>& command, pid_t rank) {
    constexpr size_t max_output_bytes = size_t{1} << 20U;
    auto ends = socket_pair(SOCK_STREAM);
    const pid_t child = ends ? fork() : -1;
    if (child < 0) return fail("did not start");
    auto& [ours, its] = *ends;
    if (child == 0) become_confined(CStrings(command), rank, its);
    its.reset();

    const TimePoint due = from_now(timing::py_spy);
    std::string output;
    std::array<char, 4096> block{};
    ssize_t size = 1;
    while (size > 0 && output.size() < max_output_bytes && await(ours.get(), POLLIN, due - from_now(0s))) {
        size = read(ours.get(), block.data(), block.size());
        output.append(block.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    }
    // A process that is exiting has its status by the time that its output closes, and this does not change it.
    ChildProcess process(child);
    process.signal(SIGKILL);
    const auto status = process.wait();
    if (size > 0) return fail(Errc::timed_out, "took too long");
    if (status != 0) return fail("failed");
    return output;
}

Result<PythonStacks> PythonStacks::of(pid_t pid) {
    const auto py_spy = find_py_spy(pid);
    if (!py_spy) return fail("in Python: install py-spy in the job's environment to see its frames");
    if (!is_under_device_limit_of(pid)) return fail("in Python, but py-spy would run outside the job's cgroups");
    // Without --nonblocking py-spy would stop the process. With the option, it can trip over a frame that is just
    // changing.
    constexpr int tries = 3;
    Result<std::string> dump;
    for (int left = tries; left > 0; --left) {
        dump = run_confined({*py_spy, "dump", "--nonblocking", "--full-filenames", "--pid", std::to_string(pid)}, pid);
        if (dump) return PythonStacks(*dump);
        if (dump.error().code == Errc::timed_out) break;
    }
    return fail("in Python, but py-spy {}", dump.error().message);
}

// Thread 4711 (idle): "MainThread"
//     solve (model.py:12)
PythonStacks::PythonStacks(std::string_view dump) {
    constexpr std::string_view heading = "Thread ";
    for (const std::string_view line : split(dump, "\n")) {
        const size_t bracket = line.find(" (");
        if (line.starts_with(heading)) {
            threads_.push_back({std::strtoull(std::string(line.substr(heading.size())).c_str(), nullptr, 0),
                                line.ends_with(R"("MainThread")")});
        } else if (!threads_.empty() && bracket != std::string_view::npos && line.ends_with(')')) {
            const std::string_view path = line.substr(bracket + 2, line.size() - bracket - 3);
            threads_.back().frames.push_back(
                {std::string(trim(line.substr(0, bracket))), short_path(path), "python", !is_installed(path)});
        }
    }
    // A program that has not imported `threading` has one thread, without a name.
    if (threads_.size() == 1) threads_.front().is_main = true;
}

std::vector<StackFrame> PythonStacks::frames_of(pid_t thread, bool is_main_thread, uint64_t stack_pointer) const {
    // The C library keeps a thread's pthread_t just above its stack.
    constexpr uint64_t largest_used_stack = uint64_t{1} << 20U;
    const auto found = std::ranges::find_if(threads_, [&](const Thread& one) {
        return one.id == static_cast<uint64_t>(thread) ||
               (is_main_thread ? one.is_main : one.id - stack_pointer < largest_used_stack);
    });
    return found == threads_.end() ? std::vector<StackFrame>() : found->frames;
}

}  // namespace pmix_custom::sampler
