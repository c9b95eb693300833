#include "coordinator/failure/deaths.h"

#include <algorithm>
#include <csignal>

#include "base/log.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {
namespace {

// How a program gives up on a peer: with an exit code, an abort, an exception that nobody catches, or a broken pipe.
bool may_be_reaction(const RankState& rank) {
    const int signal = rank.signal().value_or(SIGABRT);
    return signal == SIGABRT || signal == SIGPIPE;
}

}  // namespace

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

// slurmctld keeps no record of a signal to one step: scancel's, --signal's or srun's. Those show only in how tasks end.
bool Deaths::may_be_cancelled(const RankState& rank) const {
    const auto signal = rank.signal();
    return !evidence_.died_with_memory_kill(rank.rank) &&
           (!rank.program_end() || rank.pid == 0 || (signal && diagnosis::may_be_sent(*signal)));
}

void Deaths::on_report(const RankState& rank) {
    // With --kill-on-bad-exit, the failure of a rank that is no client is why srun signals the others.
    const bool may_have_set_srun_off = !rank.died() && rank.wait_status.value_or(0) != 0;
    if (first_signalled_ && rank.ended && !may_be_cancelled(rank) && !may_have_set_srun_off) outlived_ = true;
    if (rank.ended) last_end_at_ = clock_.now();
    if (rank.ended && rank.is_torch && !rank.died()) torch_ends_.emplace_back(rank.rank, clock_.now());
    if (!rank.died()) quiet_deaths_.erase(rank.rank);
    if (!rank.died() || has_aborted(rank.rank) || selector_.is_ending()) return;
    if (rank.program_end() && may_be_cancelled(rank)) selector_.note_signal();

    if (!tolerated_ &&
        (rank.wait_status.value_or(0) != 0 || (rank.ended && evidence_.died_with_memory_kill(rank.rank)))) {
        propose_end_of(rank, [this, dead = rank.rank] { return diagnosis::died(layout_, state_.rank(dead)); });
        return await_cancellation(rank);
    }
    await_cancellation(rank);
    log::debug("the death of rank {} does not end the step by itself", rank.rank);
    // A node reports the loss of a program only after it has waited for the task's status.
    quiet_deaths_.try_emplace(rank.rank, clock_.now() - (rank.ended ? Duration() : timing::status_after_loss));
    if (!tolerated_ && !grace_timer_->running()) grace_timer_->start(rules_.kill_wait());
    if (first_quiet_ && state_.rank(*first_quiet_).died()) return;
    first_quiet_ = rank.rank;
    first_quiet_at_ = clock_.now();
    if (warned_) return;
    warning_timer_->start(timing::death_warning);
    // slurmctld is asked now, because it forgets that a step ran out of time once its tasks have ended.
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
    const bool is_whole_node = state_.node(layout_.node_of(rank.rank)).ranks_unfinished == 0 && !state_.all_ended();
    selector_.weigh_for(is_whole_node ? left : std::min(left, timing::better_cause));
}

void Deaths::on_stranded(Rank rank, Activity activity, MpiCall mpi_call) {
    const auto words = [=, this] { return diagnosis::stranded(layout_, state_.rank(rank), activity, mpi_call); };
    const RankState& state = state_.rank(rank);
    if (state.gone()) return propose_end_of(state, words);
    // The rank has only finalized so far, or its node can't reach us. Its end may yet say more.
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
    // A rank's leaving is reported late if it is PyTorch's, or behind a wrapper.
    const bool may_lack_news = (rank.is_torch || rank.stage == Stage::lost) && may_be_reaction(rank);
    const auto last_words = [this, doubtful, words, dead = rank.rank, failed_at = clock_.now()] {
        const RankState& first = state_.rank(dead);
        Cause cause = in_context(signal_to_many(first).value_or(words()), dead, failed_at);
        // We have signalled nobody yet. So if all went in this way, the step was cancelled, and Slurm has said so.
        const int signal = first.signal().value_or(SIGKILL);
        cause.looks_cancelled = doubtful && may_be_cancelled(first) && !outlived_ && state_.all_ended() &&
                                (signal == SIGTERM || signal == SIGKILL || signal == SIGINT);
        return cause;
    };
    const CauseSelector::Precedence plain = may_lack_news ? maybe_reaction : proof;
    selector_.propose(doubtful ? maybe_cancelled : plain, log::enabled(log::Level::debug) ? words().message : "",
                      last_words);
}

// A signal is the step's if it has reached several nodes at once, or has left no rank running.
std::optional<Cause> Deaths::signal_to_many(const RankState& first) const {
    const auto signal = first.signal();
    if (!signal || !may_be_cancelled(first)) return std::nullopt;
    const RankSet alike = state_.ranks_where([&](const RankState& other) { return other.signal() == signal; });
    const bool has_left_none = !state_.any_unfinished() && (!outlived_ || 2 * alike.size() > layout_.size());
    const bool is_steps = has_left_none || layout_.nodes_of(alike).size() > 1;
    if (!is_steps && alike.size() == 1) return std::nullopt;
    return diagnosis::killed(layout_, alike, *signal, is_steps);
}

// If most ranks have left, the program was simply over. Python closes a rank's connections a while before it exits, so
// a PyTorch rank may be seen to leave only after the failure.
std::optional<Rank> Deaths::who_left_before(Rank failed, TimePoint failed_at) const {
    std::vector<std::pair<Rank, TimePoint>> leavers = torch_ends_;
    for (const auto& [rank, died_at] : quiet_deaths_) {
        if (rank != failed && died_at <= failed_at) leavers.emplace_back(rank, died_at);
    }
    if (2 * leavers.size() > layout_.size()) return std::nullopt;
    std::erase_if(leavers, [&](const auto& one) { return one.second < failed_at - timing::left_just_before; });
    if (leavers.empty()) return std::nullopt;
    return std::ranges::min_element(leavers, {}, [](const auto& one) { return one.second; })->first;
}

Cause Deaths::in_context(Cause cause, std::optional<Rank> failed, TimePoint failed_at) const {
    if (cause.message.empty() || !cause.is_recorded) return cause;
    const bool may_react = failed && may_be_reaction(state_.rank(*failed)) && !evidence_.died_with_memory_kill(*failed);
    // A rank that others wait for may itself have gone quietly, and earlier.
    if (failed && quiet_deaths_.contains(*failed)) failed_at = quiet_deaths_.at(*failed);
    if (const auto leaver = may_react ? who_left_before(*failed, failed_at) : std::nullopt)
        return evidence_.explain(diagnosis::left_first(layout_, state_.rank(*leaver), cause), leaver);

    cause = evidence_.explain(std::move(cause), failed);
    if (warned_ || !first_quiet_ || first_quiet_ == failed) return cause;
    const RankState& earlier = state_.rank(*first_quiet_);
    if (!earlier.died() || has_aborted(earlier.rank) || cause.record.ranks.contains(earlier.rank)) return cause;
    cause.message += " Also, " + diagnosis::death_of(layout_, earlier) + ".";
    cause.nodes.push_back(layout_.node_of(earlier.rank));
    return cause;
}

void Deaths::warn() {
    warning_timer_->cancel();
    const RankState& first = state_.rank(*first_quiet_);
    if (!may_warn_ || warned_ || !first.died() || selector_.has_candidate()) return;
    const size_t dead = state_.ranks_where([](const RankState& rank) { return rank.died(); }).size();
    // With no status to go by, the end of every rank at once may well have been a cancellation.
    const bool only_wrappers_speak = first.wait_status == 0 && !first.program_end() && !first_signalled_;
    if (state_.all_ended() && may_be_cancelled(first) && !only_wrappers_speak &&
        last_end_at_ - first_quiet_at_ <= (first.signal() ? timing::cancellation_spreads : timing::better_cause))
        return;
    warned_ = true;
    const Cause death = signal_to_many(first).value_or(diagnosis::death_warning(layout_, first, dead - 1));
    std::string warning = selector_.unless_node_was_taken(evidence_.explain(death, first.rank)).message;
    if (grace_timer_->running() && state_.any_unfinished())
        warning += fmt::format(" The other ranks have {} s (KillWait) to finish.", whole_seconds(rules_.kill_wait()));
    selector_.tell(warning);
}

// Ranks that have finalized can't be waiting for the dead one, so they may take as long as they like.
void Deaths::end_of_grace() {
    if (quiet_deaths_.empty() || !state_.any_unfinished()) return;
    const auto [rank, died_at] =
        *std::ranges::min_element(quiet_deaths_, {}, [](const auto& death) { return death.second; });
    // The timer was started for a rank that has come back since.
    if (const Duration left = died_at + rules_.kill_wait() - clock_.now(); left > 0s) return grace_timer_->start(left);
    selector_.ask_slurm([this, rank = rank](SlurmState slurm) {
        if (slurm == SlurmState::preempting) return;
        if (slurm != SlurmState::running) return grace_timer_->start(rules_.kill_wait() + 1s);
        if (!quiet_deaths_.contains(rank) || !state_.any_unfinished()) return end_of_grace();
        const bool was_told = warned_ && rank == first_quiet_;
        Cause cause = diagnosis::outlived(layout_, state_.rank(rank), rules_.kill_wait(), was_told);
        const Cause explained = evidence_.explain(cause, rank);
        cause.record = explained.record;
        selector_.propose(CauseSelector::Precedence::proof, was_told ? cause : explained);
    });
}

void Deaths::conclude() {
    grace_timer_->cancel();
    if (warning_timer_->running()) warn();
}

}  // namespace pmix_custom
