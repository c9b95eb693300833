#include "coordinator/failure/cause_selector.h"

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

constexpr size_t max_message_bytes = 2000;

}  // namespace

CauseSelector::CauseSelector(Loop& loop, Srun& srun, StepTermination& termination)
    : srun_(srun),
      termination_(termination),
      weighing_timer_(loop.timer([this] { ask(); })),
      answer_timer_(loop.timer([this] { hear_slurm(SlurmState::running); })),
      remark_timer_(loop.timer([this] { tell_remarks(); })) {}

void CauseSelector::propose(Precedence precedence, const Cause& cause) {
    propose(precedence, cause.message, [cause] { return cause; });
}

void CauseSelector::propose(Precedence precedence, std::string_view report, Words words) {
    const auto log_fate = [&](const char* fate) { log::debug("cause {}: {}", fate, printable(report)); };
    if (state_ == State::ending) return log_fate("dropped, since the step is ending");
    if (state_ == State::left_to_slurm) return log_fate("dropped, since Slurm is ending the step");
    if (candidate_ && (precedence <= precedence_ || precedence_ >= Precedence::maybe_cancelled)) {
        return log_fate("dropped for an earlier one");
    }
    log_fate(candidate_ ? "supersedes the candidate" : "is the candidate");
    candidate_ = std::move(words);
    precedence_ = precedence;
    if (state_ == State::asking) return;

    // An abort that replaces an echo gets only the rest of its time.
    if (precedence == Precedence::proof) {
        weighing_timer_->start({});
    } else if (state_ == State::watching || precedence == Precedence::maybe_cancelled) {
        const bool may_echo_child = has_children_ && precedence != Precedence::maybe_cancelled;
        weighing_timer_->start(may_echo_child ? timing::better_cause_from_child : timing::better_cause);
    }
    state_ = State::weighing;
    if (precedence >= Precedence::maybe_cancelled) announce_doom();
}

void CauseSelector::ask() {
    weighing_timer_->cancel();
    state_ = State::asking;
    ask_slurm([this](SlurmState) {
        if (state_ == State::asking) decide(State::ending);
    });
}

void CauseSelector::ask_slurm(std::function<void(SlurmState)> done) {
    if (state_ == State::left_to_slurm) return done(SlurmState::ending);
    if (!askers_.empty()) return next_askers_.push_back(std::move(done));
    askers_.push_back(std::move(done));
    answer_timer_->start(timing::slurm_answer);
    srun_.state([this, question = questions_](SlurmState answer) {
        if (question == questions_) hear_slurm(answer);
    });
}

void CauseSelector::hear_slurm(SlurmState answer) {
    ++questions_;
    answer_timer_->cancel();
    if (answer == SlurmState::ending && state_ != State::ending) decide(State::left_to_slurm);
    const auto later = std::exchange(next_askers_, {});
    const auto answered = std::exchange(askers_, {});
    if (!later.empty()) {
        ask_slurm([later](SlurmState next) {
            for (const auto& done : later) done(next);
        });
    }
    for (const auto& done : answered) done(answer);
}

void CauseSelector::decide(State outcome) {
    weighing_timer_->cancel();
    state_ = outcome;
    if (outcome == State::ending) {
        Cause& cause = taken_.emplace(candidate_());
        if (!cause.message.empty()) {
            for (const std::string& remark : remarks_) cause.message += " Also, " + remark;
            cause.message = prefix_ + printable(cause.message, max_message_bytes);
        }
        log::debug("cause taken{}: {}", cause.looks_cancelled ? ", but not told, since the step looks cancelled" : "",
                   cause.message);
        termination_.begin(cause.looks_cancelled ? Cause{"", 0} : cause);
    } else {
        log::debug("Slurm is ending the step, so no cause is taken");
    }
    announce_doom();
    for (const auto& listener : std::exchange(decision_listeners_, {})) listener(outcome == State::ending);
}

void CauseSelector::announce_doom() {
    for (const Action& listener : std::exchange(doom_listeners_, {})) listener();
}

void CauseSelector::when_decided(std::function<void(bool)> action) {
    if (state_ == State::ending || state_ == State::left_to_slurm) return action(state_ == State::ending);
    decision_listeners_.push_back(std::move(action));
}

void CauseSelector::tell(std::string message) {
    if (state_ != State::watching) return log::debug("notice dropped: {}", printable(message));
    ask_slurm([this, message = std::move(message)](SlurmState) {
        if (state_ == State::ending || state_ == State::left_to_slurm) {
            return log::debug("notice dropped: {}", printable(message));
        }
        srun_.print(prefix_ + printable(message, max_message_bytes));
    });
}

void CauseSelector::remark(const std::string& message) {
    remarks_.push_back(message);
    if (!remark_timer_->running()) remark_timer_->start(timing::death_warning);
}

void CauseSelector::tell_remarks() {
    if (has_candidate()) return;
    for (std::string& remark : std::exchange(remarks_, {})) tell(std::move(remark));
}

void CauseSelector::conclude(const Action& done) {
    tell_remarks();
    if (state_ == State::weighing) ask();
    if (askers_.empty()) return done();
    // Behind all that is waiting for Slurm's answer, which may lead to more.
    (next_askers_.empty() ? askers_ : next_askers_).emplace_back([this, done](SlurmState) { conclude(done); });
}

}  // namespace pmix_custom
