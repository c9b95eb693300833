#include "coordinator/failure/termination.h"

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

void log_fate(std::string_view fate, const control::Failed& failure) {
    log::debug("cause {}: {}", fate, printable(failure.message));
}

}  // namespace

StepTermination::StepTermination(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents,
                                 Srun& srun)
    : layout_(layout),
      state_(state),
      agents_(agents),
      srun_(srun),
      suspicion_timer_(loop.timer([this] { settle(); })),
      kill_timer_(loop.timer([this] { escalate(); })),
      abandon_timer_(loop.timer([this] { srun_.abandon_step(std::max(exit_code(), 1)); })) {}

void StepTermination::fail(const control::Failed& failure) {
    if (failure.stepd_lost) {
        stepd_lost_ = true;
        if (abandon_timer_->running()) abandon_timer_->start(1s);
    }
    reserved_ ? log_fate("dropped, since a cause is being put into words", failure) : pronounce(failure);
}

void StepTermination::suspect(const control::Failed& failure) {
    if (suspicion_ || reached()) return log_fate("dropped, since another came first", failure);
    log_fate("held for a better cause", failure);
    suspicion_ = failure;
    suspicion_timer_->start(timing::better_cause);
}

void StepTermination::settle() {
    if (suspicion_) fail(*suspicion_);
}

std::function<void(const control::Failed&)> StepTermination::reserve() {
    if (reached() || std::exchange(reserved_, true)) return {};
    return [this](const control::Failed& failure) { pronounce(failure); };
}

void StepTermination::pronounce(const control::Failed& failure) {
    if (reached()) return log_fate("dropped, since the step is ending", failure);
    log_fate("taken", failure);
    exit_code_ = failure.exit_code;
    if (!failure.message.empty()) srun_.print(prefix_ + printable(failure.message, 2000));
    agents_.tell_all(control::Terminate{});
    kill_timer_->start(timing::until_slurm_kills);
    for (const Action& listener : listeners_) listener();
}

// The agents have had their chance. Slurm reaches what they could not: a task without an agent, or its stray children.
void StepTermination::escalate() {
    bool node_lost = stepd_lost_;
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        const StepState::NodeState& known = state_.node(node);
        node_lost |= known.fate ? known.fate->code != Errc::left : !known.link;
    }
    srun_.kill_step();
    // A task can be slow to die while it dumps core or frees a device, but one on a lost node will never be reported.
    abandon_timer_->start(node_lost ? timing::abandon_lost_tasks : timing::abandon_slow_tasks);
}

}  // namespace pmix_custom
