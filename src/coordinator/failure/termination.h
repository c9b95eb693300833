// The step's one failure: it takes the first that is reported, says it once, and then sees to it that the step ends.
#pragma once

#include <functional>
#include <optional>

#include "coordinator/agent_links.h"
#include "coordinator/srun.h"

namespace pmix_custom {

class StepTermination {
public:
    StepTermination(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents, Srun& srun);

    void fail(const control::Failed& failure);

    // For what is often the echo of a better cause: a link breaks because the agent at its end was killed.
    // It becomes the verdict unless another arrives within a moment.
    void suspect(const control::Failed& failure);

    // Claims the verdict for a failure whose words take time to find. Later failures are its consequences.
    // Returns how to give those words, or nothing if the step has already failed.
    std::function<void(const control::Failed&)> reserve();

    // Gives a suspicion no more time.
    void settle();

    bool reached() const { return exit_code_.has_value(); }
    int exit_code() const { return exit_code_.value_or(0); }

    // For a step whose messages would be taken for another's.
    void set_subject(const std::string& subject) { prefix_ = subject + ": "; }

    // Told once, when the verdict is reached.
    void on_reached(Action action) { listeners_.push_back(std::move(action)); }

private:
    void pronounce(const control::Failed& failure);
    void escalate();

    const Layout& layout_;
    const StepState& state_;
    AgentLinks& agents_;
    Srun& srun_;
    std::string prefix_;
    std::vector<Action> listeners_;
    std::optional<control::Failed> suspicion_;
    std::unique_ptr<Timer> suspicion_timer_;
    std::unique_ptr<Timer> kill_timer_;
    std::unique_ptr<Timer> abandon_timer_;
    std::optional<int> exit_code_;
    bool reserved_ = false;
    bool stepd_lost_ = false;
};

}  // namespace pmix_custom
