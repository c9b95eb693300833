#include "agent/tasks/memory_kills.h"

#include "base/process_state.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

using Limit = control::MemoryKill::Limit;

uint32_t mib(uint64_t bytes) {
    return static_cast<uint32_t>((bytes + (uint64_t{1} << 19U)) >> 20U);
}

Limit kind_of(const Cgroup& level, const Cgroup& step, const std::filesystem::path& job) {
    if (job.empty()) return Limit::node;
    if (level.directory == step.directory) return Limit::step;
    if (level.directory != job) return Limit::node;
    // The agent's few MiB count for the job alone, so of two equal limits it is the job's that is reached.
    return level.memory_limit() == step.memory_limit() ? Limit::step : Limit::job;
}

}  // namespace

MemoryKills::MemoryKills(const std::optional<Cgroup>& ours) : tasks_(ours) {
    if (!ours) return;
    // "pmix_custom.STEP.RANDOM"; see agent/root/job_cgroup.h.
    const std::string name = ours->directory.filename();
    if (const auto words = split(name, "."); words.size() == 3 && words[0] == "pmix_custom") {
        job_ = ours->directory.parent_path();
        // Under v2 Slurm limits a child of the step's cgroup, so that slurmstepd stays outside the limit.
        const std::filesystem::path step = job_ / fmt::format("step_{}", words[1]);
        tasks_ = Cgroup{ours->mount, ours->is_v1 ? step : step / "user", ours->is_v1};
    } else {
        earlier_kills_ = ours->memory_kills();
    }
}

std::optional<control::MemoryKill> MemoryKills::find(const std::vector<pid_t>& survivors) const {
    if (!tasks_ || tasks_->memory_kills() <= earlier_kills_) return std::nullopt;
    control::MemoryKill kill{.limit = Limit::node, .survivors = static_cast<uint32_t>(survivors.size())};
    const auto full = tasks_->lowest_that_was_full();
    if (!full) return kill;
    const uint64_t limit = full->memory_limit().value_or(0);
    // The dead had whatever the living don't. They may still be giving it back, so the living are asked one by one.
    uint64_t of_survivors = 0;
    for (const pid_t task : survivors) {
        for (const pid_t member : process_state::family_of(task))
            of_survivors += process_state::anonymous_memory_kib(member) << 10U;
    }
    const Cgroup::MemoryUse now = full->memory_use();
    const uint64_t outside_step = now.anonymous - std::min(now.anonymous, tasks_->memory_use().anonymous);
    kill.limit = kind_of(*full, *tasks_, job_);
    kill.limit_mib = mib(limit);
    const uint64_t of_others = kill.limit == Limit::job ? outside_step : 0;
    kill.freed_mib = mib(limit - std::min(limit, of_survivors + of_others + now.in_files));
    kill.files_mib = mib(now.in_files);
    kill.survivors_mib = mib(of_survivors);
    return kill;
}

}  // namespace pmix_custom
