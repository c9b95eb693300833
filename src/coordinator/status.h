// What a running step is doing, for `pmix-custom status`.
#pragma once

#include <map>
#include <vector>

#include "peer/control.h"

namespace pmix_custom {

class Coordinator;
class Siblings;

struct OpenWait {
    control::Wait wait;
    RankSet missing;

    static auto fields(auto& m) { return std::tie(m.wait, m.missing); }
};

struct StepStatus {
    Bytes layout;
    std::map<NodeId, control::NodeStatus> nodes;  // those that answered
    std::vector<NodeId> finished_nodes;
    std::vector<OpenWait> waits;

    static auto fields(auto& m) { return std::tie(m.layout, m.nodes, m.finished_nodes, m.waits); }
};

// Both work only on the host where the step's srun runs.
std::vector<StepId> steps_on_this_host(uint32_t job);

// The error is `not_found`, `refused` for anyone but the step's owner and root, or `timed_out` if srun is stopped.
Result<StepStatus> ask_status(StepId step);

void serve_status(Coordinator& coordinator, Siblings& siblings);

}  // namespace pmix_custom
