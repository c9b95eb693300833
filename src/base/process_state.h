// What the kernel will tell us about a task, which is slurmstepd's child and not ours.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/fd.h"
#include "base/time.h"

namespace pmix_custom::process_state {

// Invalid on a kernel before 5.3, or if the process has gone.
Fd open_pidfd(pid_t pid);

bool has_exited(pid_t pid);

// Of a process that has just exited. Before Linux 6.15 it is known only until slurmstepd has reaped it.
std::optional<int> wait_status(pid_t pid, const Fd& pidfd);

// The children of a process's main thread, zombies included. Only making this needs the right to see the process.
class Children {
public:
    explicit Children(pid_t parent);
    // Nothing if the kernel does not say.
    std::optional<std::vector<pid_t>> now() const;

private:
    Fd list_;
};

// Its cgroup for one controller, as a directory, or under cgroup v2 for all of them.
std::optional<std::string> cgroup_of(pid_t pid, std::string_view controller);

// The inodes of the sockets that it holds, as far as we may see them.
std::vector<uint64_t> sockets_of(pid_t pid);

struct Usage {
    char state = '?';  // as in proc(5)
    Duration cpu_time{};
    uint64_t resident_pages = 0;
};
// Nothing if the process has gone.
std::optional<Usage> usage_of(pid_t pid);

// The process that does a task's work, behind any wrapper script or container runtime.
pid_t program_behind(pid_t task);

// Yama's limit on who may trace whom, and "0" on a kernel without it.
std::string ptrace_scope();

// By a signal, a debugger or its cgroup's freezer.
bool is_stopped(pid_t pid);

}  // namespace pmix_custom::process_state
