#include "coordinator/failure/cause_selector.h"

#include "base/log.h"
#include "base/text.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {
namespace {

constexpr size_t max_message_bytes = 2000;

}  // namespace

CauseSelector::CauseSelector(Loop& loop, StepId step, const Layout& layout, Srun& srun, StepTermination& termination)
    : clock_(loop),
      layout_(layout),
      srun_(srun),
      termination_(termination),
      weighing_timer_(loop.timer([this] { ask(); })),
      patience_timer_(loop.timer([this] { on_slurm_slow(); })),
      held_notice_timer_(loop.timer([this] { tell_held_notices(); })) {
    set_subject("step " + to_string(step));
}

void CauseSelector::propose(Precedence precedence, const Cause& cause) {
    propose(precedence, cause.message, [cause] { return cause; });
}

void CauseSelector::propose(Precedence precedence, std::string_view report, Words words) {
    const auto log_outcome = [&](const char* outcome) {
        if (log::enabled(log::Level::debug)) log::debug("cause {}: {}", outcome, printable(report));
    };
    if (state_ == State::ending) return log_outcome("dropped, since the step is ending");
    if (state_ == State::left_to_slurm) return log_outcome("dropped, since Slurm is ending the step");
    if (precedence == Precedence::maybe_cancelled && answer_ == SlurmState::preempting)
        return log_outcome("dropped, since Slurm is preempting the job");
    const bool is_plain = precedence != Precedence::echo && precedence != Precedence::maybe_cancelled;
    if (is_plain && (!runner_up_ || precedence > runner_up_->precedence)) runner_up_ = {precedence, words};
    if (candidate_ && (precedence <= candidate_->precedence || candidate_->precedence >= Precedence::maybe_cancelled))
        return log_outcome("dropped for an earlier one");
    log_outcome(candidate_ ? "supersedes the candidate" : "is the candidate");
    candidate_ = {precedence, std::move(words)};
    if (state_ == State::asking) return;

    // An abort that replaces an echo gets only the rest of its time.
    if (precedence == Precedence::proof) {
        weighing_timer_->start({});
    } else if (state_ == State::watching || precedence == Precedence::maybe_cancelled) {
        const bool may_echo_child = has_children_ && precedence < Precedence::maybe_cancelled;
        weighing_timer_->start(may_echo_child ? timing::better_cause_from_child : timing::better_cause);
    }
    state_ = State::weighing;
    if (precedence >= Precedence::maybe_cancelled) announce_certain_end();
}

void CauseSelector::weigh_for(Duration time) {
    if (state_ == State::weighing && candidate_.value().precedence == Precedence::maybe_cancelled)
        weighing_timer_->start(std::max(time, Duration()));
}

void CauseSelector::note_signal() {
    in_doubt_ = true;
    answer_expires_ = {};
}

void CauseSelector::ask() {
    weighing_timer_->cancel();
    state_ = State::asking;
    patience_timer_->start(timing::slurm_answer);
    ask_slurm([this](SlurmState answer) { weigh(answer); });
}

void CauseSelector::ask_slurm(std::function<void(SlurmState)> done) {
    if (answer_ == SlurmState::ending || clock_.now() < answer_expires_) return done(answer_);
    askers_.push_back(std::move(done));
    if (askers_.size() == 1) srun_.state([this](SlurmAnswer answer) { hear_slurm(std::move(answer)); });
}

void CauseSelector::hear_slurm(SlurmAnswer whole) {
    const SlurmState answer = answer_ = whole.state;
    jobs_nodes_ = std::move(whole.nodes);
    if (answer != SlurmState::unknown) answer_expires_ = clock_.now() + timing::slurm_answer_lasts;
    if (answer == SlurmState::ending && state_ != State::ending) decide(State::left_to_slurm);
    if (answer == SlurmState::preempting) weigh_for({});
    for (const auto& done : std::exchange(askers_, {})) done(answer);
    if (concluded_) conclude(std::exchange(concluded_, {}));
}

void CauseSelector::weigh(SlurmState answer) {
    patience_timer_->cancel();
    if (answer == SlurmState::ending) return;
    if (state_ == State::asking && answer == SlurmState::unknown && in_doubt_) {
        log::debug("slurmctld has not said whether it is ending the step, and is asked again");
        return weighing_timer_->start(timing::slurm_retry);
    }
    if (state_ == State::asking && answer == SlurmState::preempting &&
        candidate_.value().precedence == Precedence::maybe_cancelled) {
        log::debug("the candidate is dropped, since Slurm is preempting the job");
        candidate_ = runner_up_;
        if (!candidate_) state_ = State::watching;
    }
    if (state_ == State::asking) decide(State::ending);
    if (state_ == State::ending) termination_.begin();
}

void CauseSelector::on_slurm_slow() {
    if (state_ == State::asking && !in_doubt_) decide(State::ending);
    if (concluded_) std::exchange(concluded_, {})();
}

Cause CauseSelector::unless_node_was_taken(Cause cause) const {
    if (jobs_nodes_.empty() || cause.nodes.empty() || jobs_nodes_.contains(layout_.name_of(cause.nodes.front())))
        return cause;
    std::vector<NodeId> taken;
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        if (!jobs_nodes_.contains(layout_.name_of(node))) taken.push_back(node);
    }
    return diagnosis::nodes_taken(layout_, taken, std::move(cause));
}

void CauseSelector::take_candidate() {
    Cause& cause = taken_.emplace(unless_node_was_taken(candidate_.value().words()));
    if (!cause.message.empty()) {
        for (const std::string& notice : held_notices_) cause.message += " Also, " + notice;
        cause.message = prefix_ + printable(cause.message, max_message_bytes) + suffix_;
    }
    log::debug("cause taken{}: {}", cause.looks_cancelled ? ", but not told, since the step looks cancelled" : "",
               cause.message);
    termination_.tell(cause.looks_cancelled ? Cause{"", 0} : cause);
}

void CauseSelector::decide(State outcome) {
    weighing_timer_->cancel();
    state_ = outcome;
    if (outcome == State::ending) {
        take_candidate();
    } else {
        log::debug("Slurm is ending the step, so no cause is taken");
    }
    announce_certain_end();
    for (const auto& listener : std::exchange(decision_listeners_, {})) listener(outcome == State::ending);
}

void CauseSelector::announce_certain_end() {
    for (const Action& listener : std::exchange(certain_end_listeners_, {})) listener();
}

void CauseSelector::when_decided(std::function<void(bool)> action) {
    if (state_ == State::ending || state_ == State::left_to_slurm) return action(state_ == State::ending);
    decision_listeners_.push_back(std::move(action));
}

void CauseSelector::tell(const std::string& message) {
    if (state_ != State::watching) return log::debug("notice dropped: {}", printable(message));
    srun_.print(prefix_ + printable(message, max_message_bytes));
}

void CauseSelector::tell_soon(const std::string& message) {
    held_notices_.push_back(message);
    if (!held_notice_timer_->running()) held_notice_timer_->start(timing::death_warning);
}

void CauseSelector::tell_held_notices() {
    if (has_candidate()) return;
    for (const std::string& notice : std::exchange(held_notices_, {})) tell(notice);
}

void CauseSelector::conclude(const Action& done) {
    tell_held_notices();
    if (state_ == State::weighing) ask();
    if (askers_.empty()) return done();
    concluded_ = done;
    if (!patience_timer_->running()) patience_timer_->start(timing::slurm_answer);
}

}  // namespace pmix_custom
