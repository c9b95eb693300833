// What the nodes have found out about their ranks' deaths, beyond the exit status. It makes a cause exact.
#pragma once

#include <map>

#include "coordinator/failure/termination.h"
#include "coordinator/step_state.h"

namespace pmix_custom {

class Evidence {
public:
    Evidence(const Layout& layout, const StepState& state) : layout_(layout), state_(state) {}

    void add(NodeId node, const control::Findings& findings);

    // Whether the rank's own program is what the kernel killed, as far as its end shows.
    bool was_killed_for_memory(const RankState& rank) const;

    // Says so in place of `cause` if that is true of `subject`, and else adds what may have led to it.
    Cause explain(Cause cause, std::optional<Rank> subject) const;

    // For the program of a shell, whose death does not end the step.
    std::string notice_for(Rank rank, const control::MemoryKill& kill) const;

private:
    Cause out_of_memory(NodeId node) const;

    const Layout& layout_;
    const StepState& state_;
    std::map<NodeId, control::Findings> nodes_;  // the latest of each
};

}  // namespace pmix_custom
