// Whether the kernel has killed a process of the step for memory, by the count that the step's own cgroup keeps.
// Nothing is watched or polled: the files are read only after a rank has died.
#pragma once

#include <optional>
#include <vector>

#include "base/cgroup.h"
#include "protocol/control.h"

namespace pmix_custom {

class MemoryKills {
public:
    // `ours` is the agent's own memory cgroup. That lies beside the step's, or else the tasks share it with slurmd.
    explicit MemoryKills(const std::optional<Cgroup>& ours);

    // `survivors` are the tasks of the step's other ranks on this node. Nothing if the count shows no kill.
    std::optional<control::MemoryKill> find(const std::vector<pid_t>& survivors) const;

private:
    std::optional<Cgroup> tasks_;
    std::filesystem::path job_;   // empty if Slurm has given it no cgroup
    uint64_t earlier_kills_ = 0;  // of other jobs, in a cgroup that is shared
};

}  // namespace pmix_custom
