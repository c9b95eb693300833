// What the kernel will tell us about a task, which is slurmstepd's child and not ours.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/files.h"
#include "base/time.h"

namespace pmix_custom::process_state {

// The text of /proc/PID/status, which is empty if the process has gone.
std::string status_of(pid_t pid);

// Invalid on a kernel before 5.3, or if the process has gone.
Fd open_pidfd(pid_t pid);

// Whether every thread of the process has.
bool has_exited(pid_t pid);
// Whether the process has exited or been sent SIGKILL. A large one then takes seconds to give its memory back.
bool is_dying(pid_t pid);
// Whether its limit on core files is over 0.
bool may_dump_core(pid_t pid);

// The status of a process that has just exited. Before Linux 6.15 it is known only until slurmstepd has reaped it.
std::optional<int> wait_status(pid_t pid, const Fd& pidfd);

// The kernel's list for Children.
Fd open_children(pid_t parent, pid_t thread);

// The children of one thread of a process, zombies included. Only making this needs the right to see the process.
class Children {
public:
    explicit Children(Fd list) : list_(std::move(list)) {}
    Children(pid_t parent, pid_t thread) : Children(open_children(parent, thread)) {}
    explicit Children(pid_t parent) : Children(parent, parent) {}
    // Nothing if the kernel does not say.
    std::optional<std::vector<pid_t>> now() const;

private:
    Fd list_;
};

// The main thread comes first.
std::vector<pid_t> threads_of(pid_t pid);

// The process and its descendants, each before its children. Of a very large family, the nearest.
std::vector<pid_t> family_of(pid_t head);

// Whether all that it does is to wait for a child, as a shell does while its command runs.
bool waits_for_child(pid_t pid);

// The command's name, as ps shows it.
std::string name_of(pid_t pid);

// The inodes of the sockets that it holds, as far as we may see them.
std::vector<uint64_t> sockets_of(pid_t pid);
// Whether one of them passes `test`. The newest descriptors are tried first.
bool has_socket(pid_t pid, const std::function<bool(uint64_t inode)>& test);

struct Usage {
    char state = '?';  // as in proc(5)
    Duration cpu_time{};
    uint32_t threads = 0;
    uint64_t memory_kib = 0;  // resident
};
// Nothing if the process has gone.
std::optional<Usage> usage_of(pid_t pid);

// The most that has been resident at once, or 0 if the process has gone.
uint64_t peak_memory_kib(pid_t pid);
// What is resident and belongs to no file.
uint64_t anonymous_memory_kib(pid_t pid);

// The CPUs on which a thread may run. 0 stands for the caller.
std::vector<uint32_t> cpus_of(pid_t thread);

// Whether the process is stopped by a signal, a debugger or its cgroup's freezer.
bool is_stopped(pid_t pid);

}  // namespace pmix_custom::process_state
