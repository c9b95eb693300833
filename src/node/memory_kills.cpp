#include "node/memory_kills.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

using LevelKind = control::MemoryKill::Level;

uint32_t mib(uint64_t bytes) {
    return static_cast<uint32_t>((bytes + (uint64_t{1} << 19U)) >> 20U);
}

// Under v1 each task may have a cgroup, with a count of its own. Slurm removes those first.
size_t readable_counts(const Cgroup& step) {
    if (!step.is_v1) return read_head(step.directory / "memory.events", 1).size();
    size_t counts = read_head(step.directory / "memory.oom_control", 1).size();
    for (const std::filesystem::path& entry : entries_of(step.directory)) {
        if (entry.filename().native().starts_with("task_")) counts += read_head(entry / "memory.oom_control", 1).size();
    }
    return counts;
}

}  // namespace

MemoryKills::MemoryKills(const Cgroup& of_task, Fd oom_events, std::string vmstat)
    : oom_events_(std::move(oom_events)), vmstat_(std::move(vmstat)), tasks_(of_task) {
    if (const auto step = of_task.enclosing_step()) {
        job_ = step->parent();
        tasks_ = *step;
        // Under v2 Slurm limits a child of the step's cgroup, so that slurmstepd stays outside the limit.
        if (!step->is_v1) tasks_.directory /= "user";
    }
    LevelKind kind = job_ ? LevelKind::step : LevelKind::node;
    for (std::optional level = tasks_; level; level = level->parent()) {
        const bool is_job = job_ && level->directory == job_->directory;
        levels_.push_back({*level, is_job ? LevelKind::job : kind, level->times_at_limit(), {}, level->memory_limit()});
        if (is_job) kind = LevelKind::node;
    }
    counts_ = readable_counts(tasks_);
    kills_around_ = kills_around();
    kills_ = tasks_.memory_kills();
}

// A v2 cgroup counts the kills of those below it too. v1 does not, and leaves only the node's count.
uint64_t MemoryKills::kills_around() const {
    if (!tasks_.is_v1) return job_.value_or(tasks_).memory_kills();
    return counter_in(read_file(vmstat_, size_t{1} << 20U).value_or(""), "oom_kill");
}

// Slurm removes the step's cgroups as soon as the last task has ended, which can be before the agent looks.
bool MemoryKills::is_removed() const {
    return job_ && readable_counts(tasks_) < counts_;
}

bool MemoryKills::has_step_run_out() {
    eventfd_t events = 0;
    if (eventfd_read(oom_events_.get(), &events) != 0) return false;
    if (events > 1 || access(tasks_.directory.c_str(), F_OK) == 0) return true;
    // The removal's own event comes a moment after the directory has gone.
    constexpr int removal_ms = 200;
    pollfd second{oom_events_.get(), POLLIN, 0};
    return poll(&second, 1, removal_ms) == 1;
}

// The kernel drops every cached file before it kills. So if the node has run out, no limit has just been reached.
void MemoryKills::find_full_level(TimePoint now) {
    constexpr Duration longest_until_kill = 1s;
    full_.reset();
    for (size_t index = 0; index < levels_.size(); ++index) {
        Level& level = levels_[index];
        if (const auto limit = level.cgroup.memory_limit()) level.limit = limit;
        if (!full_ && level.at_limit_at && now - *level.at_limit_at <= longest_until_kill) full_ = index;
    }
}

MemoryKills::Count MemoryKills::take_new(TimePoint now) {
    const uint64_t around_before = std::exchange(kills_around_, kills_around());
    for (Level& level : levels_) {
        if (!level.limit) continue;
        const uint64_t before = std::exchange(level.times_at_limit, level.cgroup.times_at_limit());
        if (level.times_at_limit > before) level.at_limit_at = now;
    }
    if (kills_around_ <= around_before) return {};

    find_full_level(now);
    const bool has_run_out = !tasks_.is_v1 || has_step_run_out();
    const uint64_t before = std::exchange(kills_, tasks_.memory_kills());
    if (!is_removed()) return {kills_ - std::min(kills_, before), job_.has_value()};
    // The step's own counts have gone. With no other limit reached, the step's was.
    if (!full_) full_ = 0;
    const bool is_anybodys = tasks_.is_v1 && levels_[*full_].kind == LevelKind::node;
    return {has_run_out && !is_anybodys ? kills_around_ - around_before : 0, true};
}

control::MemoryKill MemoryKills::describe(uint32_t survivors, uint64_t survivors_bytes) const {
    control::MemoryKill kill{.limit = LevelKind::node, .survivors = survivors};
    if (!full_ || !levels_[*full_].limit) return kill;

    const Level& full = levels_[*full_];
    const uint64_t limit = full.limit.value_or(0);
    // The agent's few MiB count for the job alone, so of two equal limits it is the job's that is reached.
    kill.limit = full.kind == LevelKind::job && full.limit == levels_.front().limit ? LevelKind::step : full.kind;
    const Cgroup::MemoryUse now = (is_removed() ? job_.value_or(tasks_) : full.cgroup).memory_use();
    const uint64_t of_other_steps =
        kill.limit == LevelKind::job ? now.anonymous - std::min(now.anonymous, tasks_.memory_use().anonymous) : 0;
    kill.limit_mib = mib(limit);
    // The victims' memory is estimated as the limit less all other use.
    kill.freed_mib = mib(limit - std::min(limit, survivors_bytes + of_other_steps + now.in_files));
    kill.files_mib = mib(now.in_files);
    kill.survivors_mib = mib(survivors_bytes);
    return kill;
}

}  // namespace pmix_custom
