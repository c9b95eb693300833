#include "agent/tasks/memory_kills.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "linux/process_state.h"

namespace pmix_custom {
namespace {

using Level = control::MemoryKill::Level;

uint32_t mib(uint64_t bytes) {
    return static_cast<uint32_t>((bytes + (uint64_t{1} << 19U)) >> 20U);
}

// A v2 cgroup counts the kills of those below it too. v1 does not, and leaves only the node's count.
uint64_t kills_around(const Cgroup& job) {
    if (!job.is_v1) return job.memory_kills();
    return counter_in(read_file("/proc/vmstat", size_t{1} << 20U).value_or(""), "oom_kill");
}

// Under v1 each task may have a cgroup, with a count of its own. Those are removed first.
size_t readable_counts(const Cgroup& step) {
    if (!step.is_v1) return read_head(step.directory / "memory.events", 1).size();
    size_t counts = read_head(step.directory / "memory.oom_control", 1).size();
    for (const std::filesystem::path& entry : entries_of(step.directory)) {
        if (entry.filename().native().starts_with("task_")) counts += read_head(entry / "memory.oom_control", 1).size();
    }
    return counts;
}

uint64_t anonymous_bytes_of(const std::vector<pid_t>& tasks) {
    uint64_t kib = 0;
    for (const pid_t task : tasks) {
        for (const pid_t member : process_state::family_of(task)) kib += process_state::anonymous_memory_kib(member);
    }
    return kib << 10U;
}

}  // namespace

MemoryKills::MemoryKills(const std::optional<Cgroup>& ours) : tasks_(ours) {
    if (!ours) return;
    // "pmix_custom.STEP.RANDOM"; see keeper/job_cgroup.h.
    const std::string name = ours->directory.filename();
    const auto words = split(name, ".");
    if (words.size() != 3 || words[0] != "pmix_custom") {
        earlier_kills_ = ours->memory_kills();
        return;
    }
    const Cgroup& job = job_.emplace(Cgroup{ours->mount, ours->directory.parent_path(), ours->is_v1});
    // Under v2 Slurm limits a child of the step's cgroup, so that slurmstepd stays outside the limit.
    const std::filesystem::path step = job.directory / fmt::format("step_{}", words[1]);
    const Cgroup& tasks = tasks_.emplace(Cgroup{job.mount, job.is_v1 ? step : step / "user", job.is_v1});
    counts_ = readable_counts(tasks);
    steps_limit_ = tasks.memory_limit();
    earlier_kills_around_ = kills_around(job);
}

// Slurm has begun to remove the step's cgroups once fewer counts can be read than at the start.
bool MemoryKills::is_removed() const {
    return job_ && tasks_ && readable_counts(*tasks_) < counts_;
}

bool MemoryKills::has_kills() const {
    if (tasks_ && tasks_->memory_kills() > earlier_kills_) return true;
    if (!job_ || !is_removed()) return false;
    return kills_around(*job_) > earlier_kills_around_ &&
           (!job_->is_v1 || (steps_limit_ && job_->has_peaked_at(*steps_limit_)) || job_->lowest_that_was_full());
}

Level MemoryKills::kind_of(const Cgroup& level) const {
    if (!job_ || !tasks_) return Level::node;
    if (level.directory == tasks_->directory) return Level::step;
    if (level.directory != job_->directory) return Level::node;
    // The agent's few MiB count for the job alone, so of two equal limits it is the job's that is reached.
    return level.memory_limit() == steps_limit_ ? Level::step : Level::job;
}

control::MemoryKill MemoryKills::describe(const std::vector<pid_t>& survivors) const {
    control::MemoryKill kill{.limit = Level::node, .survivors = static_cast<uint32_t>(survivors.size())};
    if (!tasks_) return kill;
    const auto full = tasks_->lowest_that_was_full();
    const bool was_removed = is_removed();
    if (!full && !(was_removed && steps_limit_)) return kill;
    kill.limit = full ? kind_of(*full) : Level::step;
    const uint64_t limit = (!full || kill.limit == Level::step ? steps_limit_ : full->memory_limit()).value_or(0);
    const Cgroup::MemoryUse now = (was_removed ? job_ : full).value_or(*tasks_).memory_use();

    // The dead had whatever the living don't. They may still be giving it back, so the living are asked one by one.
    const uint64_t of_survivors = anonymous_bytes_of(survivors);
    const uint64_t of_other_steps =
        kill.limit == Level::job ? now.anonymous - std::min(now.anonymous, tasks_->memory_use().anonymous) : 0;
    kill.limit_mib = mib(limit);
    kill.freed_mib = mib(limit - std::min(limit, of_survivors + of_other_steps + now.in_files));
    kill.files_mib = mib(now.in_files);
    kill.survivors_mib = mib(of_survivors);
    return kill;
}

}  // namespace pmix_custom
