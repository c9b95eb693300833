// What the kernel will tell us about a task, which is slurmstepd's child and not ours.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/fd.h"

namespace pmix_custom::process_state {

// Invalid on a kernel before 5.3, or if the process has gone.
Fd open_pidfd(pid_t pid);

bool has_exited(pid_t pid);

// Of a process that has just exited. Before Linux 6.15 it is known only until slurmstepd has reaped it.
std::optional<int> wait_status(pid_t pid, const Fd& pidfd);

// Those of its main thread, zombies included. Nothing if the kernel does not say.
std::optional<std::vector<pid_t>> children_of(pid_t pid);
// The inodes of the sockets that it holds, as far as we may see them.
std::vector<uint64_t> sockets_of(pid_t pid);

// By a signal, a debugger or its cgroup's freezer.
bool is_stopped(pid_t pid);

}  // namespace pmix_custom::process_state
