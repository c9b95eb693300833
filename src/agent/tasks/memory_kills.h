// Whether the kernel has killed a process of the step for memory, by the count that the step's own cgroup keeps.
// Nothing is polled: the counts are read once at the start, and again after a rank has died.
#pragma once

#include <optional>
#include <vector>

#include "linux/cgroup.h"
#include "protocol/control.h"

namespace pmix_custom {

class MemoryKills {
public:
    // `ours` is the agent's own memory cgroup. That lies beside the step's, or else the tasks share it with slurmd.
    explicit MemoryKills(const std::optional<Cgroup>& ours);

    bool has_kills() const;
    // Only if it has. `survivors` are the tasks of the step's other ranks on this node.
    control::MemoryKill describe(const std::vector<pid_t>& survivors) const;

private:
    bool is_removed() const;
    control::MemoryKill::Level kind_of(const Cgroup& level) const;

    std::optional<Cgroup> tasks_;
    std::optional<Cgroup> job_;   // if Slurm has given it one
    uint64_t earlier_kills_ = 0;  // of other jobs, in a cgroup that is shared

    // Slurm removes the step's cgroup as soon as its last task has ended, which can be before we look. These outlast
    // it.
    std::optional<uint64_t> steps_limit_;
    uint64_t earlier_kills_around_ = 0;
    size_t counts_ = 0;  // that could be read at first
};

}  // namespace pmix_custom
