#include "sampler/confinement.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/process.h"
#include "launch/datagram.h"
#include "protocol/timing.h"
#include "sampler/machine.h"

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

}  // namespace

Result<std::string> run_confined(const std::vector<std::string>& command, pid_t rank) {
    constexpr size_t max_output_bytes = size_t{1} << 20U;
    auto ends = launch::socket_pair(SOCK_STREAM);
    const pid_t child = ends ? fork() : -1;
    if (child < 0) return fail("did not start");
    auto& [ours, its] = *ends;
    if (child == 0) become_confined(CStrings(command), rank, its);
    its.reset();

    const TimePoint due = std::chrono::steady_clock::now() + timing::py_spy;
    std::string output;
    std::array<char, 4096> block{};
    ssize_t size = 1;
    while (size > 0 && output.size() < max_output_bytes &&
           launch::await(ours.get(), POLLIN, due - std::chrono::steady_clock::now())) {
        size = read(ours.get(), block.data(), block.size());
        output.append(block.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    }
    // A process that is exiting has its status by the time that its output closes, and this does not change it.
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    if (size > 0) return fail(Errc::timed_out, "took too long");
    if (status != 0) return fail("failed");
    return output;
}

}  // namespace pmix_custom::sampler
