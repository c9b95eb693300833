// Gathers the ranks' stacks in srun, and prints them for the user.
#pragma once

#include "coordinator/coordinator.h"
#include "inspect/srun/hang_watch.h"

namespace pmix_custom {

// Has the agents sample their ranks' stacks, for `pmix-custom status --stacks` and for PMIxStacks.
// `nodes` are those that have just answered. Ranks that have ended are left out, and those of a silent node are noted.
void collect_stacks(Coordinator& coordinator, const AgentLinks::Statuses& nodes,
                    std::function<void(const StackPicture&)> done);

// Prints the stack of a rank that has aborted. With `shows_all`, also prints all ranks' stacks when the step hangs,
// before we end it, and shortly before its time limit does.
class StackReports {
public:
    StackReports(Loop& loop, Coordinator& coordinator, Srun& srun, bool shows_all);

private:
    void watch_the_clock();
    void print_place_of_abort(Action done);
    void print(const std::string& heading, Action done);

    Coordinator& coordinator_;
    Srun& srun_;
    std::unique_ptr<Timer> clock_timer_;
    bool printed_for_limit_ = false;  // until the limit is far again
    std::optional<HangWatch> hang_watch_;
};

// Follows the verdict on a crashed rank with the top of its stack, if its node can read a core file of it.
// The tasks are signalled meanwhile, and srun waits for the stack.
void show_stack_of_crash(Coordinator& coordinator, Srun& srun);

}  // namespace pmix_custom
