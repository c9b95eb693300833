// Reads from the cgroups how many of the step's processes the kernel has killed for memory, and at which limit.
#pragma once

#include <optional>
#include <vector>

#include "base/files.h"
#include "linux/cgroup.h"
#include "protocol/control.h"

namespace pmix_custom {

class MemoryKills {
public:
    // `of_task` is the memory cgroup of one of the step's tasks. Unless Slurm has made one for the step, the tasks
    // share slurmd's with other jobs. `oom_events` is the keeper's eventfd; see job_cgroup::watch_memory.
    MemoryKills(const Cgroup& of_task, Fd oom_events, std::string vmstat = "/proc/vmstat");

    struct Count {
        uint64_t kills = 0;
        bool are_steps = false;  // or else they may be another job's
    };
    // The kills since the last call. Call it often, since only a limit that was reached just now counts.
    Count take_new(TimePoint now);
    // The last of those kills, given the ranks that are left on the node and their memory.
    control::MemoryKill describe(uint32_t survivors, uint64_t survivors_bytes) const;

private:
    struct Level {
        Cgroup cgroup;
        control::MemoryKill::Level kind{};
        uint64_t times_at_limit = 0;
        std::optional<TimePoint> at_limit_at = {};
        std::optional<uint64_t> limit = {};  // as last read, for after the cgroup has been removed
    };

    uint64_t kills_around() const;
    bool is_removed() const;
    bool has_step_run_out();
    void find_full_level(TimePoint now);

    Fd oom_events_;
    std::string vmstat_;
    Cgroup tasks_;
    std::optional<Cgroup> job_;
    std::vector<Level> levels_;  // from the tasks' upwards
    std::optional<size_t> full_;
    uint64_t kills_ = 0;
    uint64_t kills_around_ = 0;
    size_t counts_ = 0;  // that could be read at first
};

}  // namespace pmix_custom
