// Has the agents sample their ranks' stacks, for `pmix-custom status --stacks` and for PMIxStacks.
#pragma once

#include "coordinator/coordinator.h"

namespace pmix_custom {

// `nodes` are those that have just answered. Ranks that have ended are left out, and those of a silent node are noted.
void collect_stacks(Coordinator& coordinator, const AgentLinks::Statuses& nodes,
                    std::function<void(const StackPicture&)> done);

// Prints them before we end the step, and shortly before its time limit does.
class StackReports {
public:
    StackReports(Loop& loop, Coordinator& coordinator, Srun& srun);

private:
    void watch_the_clock();
    void print(const std::string& heading, Action done);

    Coordinator& coordinator_;
    Srun& srun_;
    std::unique_ptr<Timer> clock_timer_;
    bool printed_for_limit_ = false;  // until the limit is far again
};

}  // namespace pmix_custom
