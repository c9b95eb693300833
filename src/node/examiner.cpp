#include "node/examiner.h"

#include "base/log.h"

namespace pmix_custom {

Examiner::Examiner(Loop& loop, const LocalRanks& local_ranks, TaskControl& tasks)
    : clock_(loop), local_ranks_(local_ranks), tasks_(tasks), timer_(loop.timer([this] {
          if (look({})) timer_->start(timing::look_at_memory);
      })) {
    timer_->start(timing::look_at_memory);
}

bool Examiner::look(std::optional<Rank> just_died) {
    const auto count = tasks_.take_memory_kills();
    if (!count || count->kills == 0) return count.has_value();
    if (suspects_.empty()) unclaimed_kills_ = 0;
    unclaimed_kills_ += count->kills;
    std::vector<Rank> survivors;
    for (const RankState& state : local_ranks_.all()) {
        if (state.rank == just_died || (!state.ended && tasks_.is_dying(state.rank, state.stage == Stage::connected))) {
            suspects_.insert(state.rank);
        } else if (!state.ended) {
            survivors.push_back(state.rank);
        }
    }
    last_kill_ = tasks_.describe_memory_kill(survivors);
    if (count->are_steps) {
        log::info("the kernel has killed a process of the step for memory");
        explains_others_until_ = clock_.now() + timing::after_memory_kill;
    }
    return true;
}

control::Findings Examiner::examine(const RankState& rank) {
    using Role = control::Findings::Role;
    const bool is_alive = !rank.ended && rank.stage == Stage::connected;
    look(is_alive ? std::nullopt : std::optional(rank.rank));
    control::Findings findings{.rank = rank.rank, .full_directory = tasks_.find_full_directory()};
    const bool is_suspect = suspects_.erase(rank.rank) > 0 && unclaimed_kills_ > 0;
    if (is_suspect && !rank.program_end()) findings.role = Role::suspect;
    if (is_suspect && rank.signal() == SIGKILL) {
        findings.role = Role::victim;
        --unclaimed_kills_;
    }
    // A rank that has lost a child gives up with an exit code or an abort. A signal has a reason of its own.
    const bool gives_up = !rank.signal() && unclaimed_kills_ > 0 && clock_.now() < explains_others_until_;
    if (findings.role != Role::bystander || gives_up) findings.memory = last_kill_;
    return findings;
}

}  // namespace pmix_custom
