#include "coordinator/failure/deaths.h"

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {

Deaths::Deaths(Loop& loop, const Layout& layout, const StepState& state, const Evidence& evidence,
               CauseSelector& selector, EndingRules rules)
    : clock_(loop),
      layout_(layout),
      state_(state),
      evidence_(evidence),
      selector_(selector),
      rules_(rules),
      tolerated_(rules.survives_deaths),
      warning_timer_(loop.timer([this] { warn(); })),
      grace_timer_(loop.timer([this] { end_of_grace(); })) {}

// slurmctld keeps no record of a scancel of one step, nor of a Ctrl-C. They show only in how the tasks end.
bool Deaths::may_be_cancelled(const RankState& rank) const {
    const int signal = diagnosis::signal_of(rank).value_or(0);
    return !evidence_.was_killed_for_memory(rank) &&
           (!rank.program_end() || rank.pid == 0 || signal == SIGTERM || signal == SIGKILL || signal == SIGINT);
}

void Deaths::on_report(const RankState& rank) {
    if (first_signalled_ && rank.ended && !may_be_cancelled(rank)) outlived_ = true;
    if (rank.ended) last_end_at_ = clock_.now();
    if (!rank.died()) quiet_deaths_.erase(rank.rank);
    if (!rank.died() || has_aborted(rank.rank)) return;
    if (rank.program_end() && may_be_cancelled(rank)) selector_.note_signal();

    if (!tolerated_ && (rank.wait_status.value_or(0) != 0 || (rank.ended && evidence_.was_killed_for_memory(rank)))) {
        propose_end_of(rank, [this, dead = rank.rank] { return words_for_death(dead); });
        return await_cancellation(rank);
    }
    await_cancellation(rank);
    log::debug("the death of rank {} does not end the step by itself", rank.rank);
    quiet_deaths_.try_emplace(rank.rank, clock_.now());
    if (!tolerated_ && !grace_timer_->running()) grace_timer_->start(rules_.kill_wait());
    if (first_quiet_ && state_.rank(*first_quiet_).died()) return;
    first_quiet_ = rank.rank;
    first_quiet_at_ = clock_.now();
    if (warned_) return;
    warning_timer_->start(timing::death_warning);
    // Now, because slurmctld forgets that a step ran out of time once its tasks have ended.
    selector_.ask_slurm([this](SlurmState slurm) {
        may_warn_ = slurm == SlurmState::running || slurm == SlurmState::suspended;
        if (!warning_timer_->running()) warn();
    });
}

// A scancel reaches the tasks one by one, and the nodes one by one. So a verdict waits while such deaths keep coming,
// and for longer once a whole node has gone that way.
void Deaths::await_cancellation(const RankState& rank) {
    if (!first_signalled_ || outlived_) return;
    const Duration left = first_signalled_at_ + timing::cancellation_spreads - clock_.now();
    const bool is_whole_node = state_.unfinished_on(layout_.node_of(rank.rank)).empty() && !all_ended();
    selector_.weigh_for(is_whole_node ? left : std::min(left, timing::better_cause));
}

void Deaths::on_stranded(Rank rank, Activity activity, MpiCall mpi_call) {
    const auto words = [=, this] { return diagnosis::stranded(layout_, state_.rank(rank), activity, mpi_call); };
    const RankState& state = state_.rank(rank);
    if (state.gone()) return propose_end_of(state, words);
    // It has only finalized so far, or its node can't reach us. Its end may yet say more.
    selector_.propose(CauseSelector::Precedence::echo, words().message, words);
}

void Deaths::propose_end_of(const RankState& rank, const CauseSelector::Words& words) {
    const bool doubtful = may_be_cancelled(rank);
    if (doubtful && !first_signalled_) {
        first_signalled_ = rank.rank;
        first_signalled_at_ = clock_.now();
        if (!rank.program_end()) selector_.note_doubt();
    }
    using enum CauseSelector::Precedence;
    selector_.propose(doubtful ? maybe_cancelled : proof, words().message, [this, doubtful, words, dead = rank.rank] {
        // We have signalled nobody yet. So if all went in this way, the step was cancelled.
        Cause cause = evidence_.explain(with_untold_death(words(), dead), dead);
        cause.looks_cancelled = doubtful && may_be_cancelled(state_.rank(dead)) && !outlived_ && all_ended();
        return cause;
    });
}

Cause Deaths::words_for_death(Rank rank) const {
    const RankState& first = state_.rank(rank);
    const auto signal = diagnosis::signal_of(first);
    if (!signal || !may_be_cancelled(first) || !selector_.is_ending()) return diagnosis::died(layout_, first);
    const RankSet alike =
        state_.ranks_where([&](const RankState& other) { return diagnosis::signal_of(other) == signal; });
    return alike.size() == 1 ? diagnosis::died(layout_, first) : diagnosis::killed(layout_, alike, *signal);
}

Cause Deaths::with_untold_death(Cause cause, std::optional<Rank> subject) const {
    if (warned_ || !first_quiet_ || first_quiet_ == subject || cause.message.empty()) return cause;
    const RankState& earlier = state_.rank(*first_quiet_);
    if (!earlier.died() || has_aborted(earlier.rank)) return cause;
    cause.message += " Also, " + diagnosis::death_of(layout_, earlier) + ".";
    cause.nodes.push_back(layout_.node_of(earlier.rank));
    return cause;
}

bool Deaths::all_ended() const {
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        if (!state_.all_ended_on(node)) return false;
    }
    return true;
}

bool Deaths::any_unfinished() const {
    return !state_.ranks_where(std::not_fn(&RankState::finished)).empty();
}

void Deaths::warn() {
    warning_timer_->cancel();
    const RankState& first = state_.rank(*first_quiet_);
    if (!may_warn_ || warned_ || !first.died() || selector_.has_candidate()) return;
    const size_t dead = state_.ranks_where([](const RankState& rank) { return rank.died(); }).size();
    // With no status to go by, the end of every rank at once may well have been a cancellation.
    const bool only_wrappers_speak = first.wait_status == 0 && !first.program_end() && !first_signalled_;
    if (all_ended() && may_be_cancelled(first) && !only_wrappers_speak &&
        last_end_at_ - first_quiet_at_ <= timing::better_cause)
        return;
    warned_ = true;
    const bool limited = grace_timer_->running() && any_unfinished();
    const auto grace = limited ? std::optional(rules_.kill_wait()) : std::nullopt;
    selector_.tell(evidence_.explain({diagnosis::death_warning(layout_, first, dead - 1, grace)}, first.rank).message);
}

// Ranks that have finalized can't be waiting for the dead one, so they may take as long as they like.
void Deaths::end_of_grace() {
    if (quiet_deaths_.empty() || !any_unfinished()) return;
    const auto [rank, died_at] =
        *std::ranges::min_element(quiet_deaths_, {}, [](const auto& death) { return death.second; });
    // The timer was started for a rank that has come back since.
    if (const Duration left = died_at + rules_.kill_wait() - clock_.now(); left > 0s) return grace_timer_->start(left);
    selector_.ask_slurm([this, rank = rank](SlurmState slurm) {
        if (slurm == SlurmState::preempting) return;
        if (slurm != SlurmState::running) return grace_timer_->start(rules_.kill_wait() + 1s);
        if (!quiet_deaths_.contains(rank) || !any_unfinished()) return end_of_grace();
        selector_.propose(
            CauseSelector::Precedence::proof,
            diagnosis::outlived(layout_, state_.rank(rank), rules_.kill_wait(), warned_ && rank == first_quiet_));
    });
}

void Deaths::conclude() {
    grace_timer_->cancel();
    if (warning_timer_->running()) warn();
}

}  // namespace pmix_custom
