// What the nodes have found out about their ranks' deaths, beyond the exit status. Each finding is of one death.
#pragma once

#include <map>

#include "coordinator/failure/termination.h"
#include "coordinator/step_state.h"

namespace pmix_custom {

class Evidence {
public:
    Evidence(const Layout& layout, const StepState& state) : layout_(layout), state_(state) {}

    void add(const control::Findings& findings);
    // The rank has connected again.
    void forget(Rank rank) { deaths_.erase(rank); }

    // Whether the rank's own program is what the kernel killed, or may be if its status is unknown.
    bool died_with_memory_kill(Rank rank) const;

    // Names the memory kill in place of `cause` if `subject` was its victim, and else adds what came with the death.
    Cause explain(Cause cause, std::optional<Rank> subject) const;

    // For the program of a shell, whose death does not end the step.
    std::string notice_for(Rank rank, const control::MemoryKill& kill) const;

private:
    Cause out_of_memory(const control::Findings& first) const;

    const Layout& layout_;
    const StepState& state_;
    std::map<Rank, control::Findings> deaths_;
};

}  // namespace pmix_custom
