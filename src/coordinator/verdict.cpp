#include "coordinator/verdict.h"

#include "base/text.h"

namespace pmix_custom {

Verdict::Verdict(Loop& loop, const Layout& layout, const Roll& roll, Agents& agents, Srun& srun)
    : layout_(layout),
      roll_(roll),
      agents_(agents),
      srun_(srun),
      suspicion_timer_(loop.timer([this] { settle(); })),
      kill_timer_(loop.timer([this] { escalate(); })),
      abandon_timer_(loop.timer([this] { srun_.abandon_step(std::max(exit_code(), 1)); })) {}

void Verdict::fail(const control::Failed& failure) {
    if (failure.stepd_lost) {
        stepd_lost_ = true;
        if (abandon_timer_->running()) abandon_timer_->start(1s);
    }
    if (!reserved_) pronounce(failure);
}

void Verdict::suspect(const control::Failed& failure) {
    if (suspicion_ || reached()) return;
    suspicion_ = failure;
    suspicion_timer_->start(500ms);
}

void Verdict::settle() {
    if (suspicion_) fail(*suspicion_);
}

std::function<void(const control::Failed&)> Verdict::reserve() {
    if (reached() || std::exchange(reserved_, true)) return {};
    return [this](const control::Failed& failure) { pronounce(failure); };
}

void Verdict::pronounce(const control::Failed& failure) {
    if (reached()) return;
    exit_code_ = failure.exit_code;
    if (!failure.message.empty()) srun_.print(prefix_ + printable(failure.message, 2000));
    agents_.tell_all(control::Terminate{});
    kill_timer_->start(control::Terminate::drain + control::Terminate::grace + 300ms);
    for (const Action& listener : listeners_) listener();
}

// The agents have had their chance. Slurm reaches what they could not: a task without an agent, or its stray children.
void Verdict::escalate() {
    bool node_lost = stepd_lost_;
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        const Roll::Member& member = roll_.member(node);
        node_lost |= member.fate ? member.fate->code != Errc::left : !member.link;
    }
    srun_.kill_step();
    // A task can be slow to die while it dumps core or frees a device, but one on a lost node will never be reported.
    abandon_timer_->start(node_lost ? Duration(1500ms) : Duration(120s));
}

}  // namespace pmix_custom
