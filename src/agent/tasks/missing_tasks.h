// Finds out that tasks have died before their hooks could call us, which Slurm tells no MPI plugin.
//
// slurmstepd forks all of a node's tasks before it lets the first go on. So once one has called, each of the others is
// among slurmstepd's children or has ended.
#pragma once

#include <sys/types.h>

#include <memory>
#include <set>

#include "base/process_state.h"
#include "io/loop.h"

namespace pmix_custom {

class MissingTasks {
public:
    // `none_will_come` runs once, if fewer than `expected` have called and slurmstepd has no other child.
    MissingTasks(Loop& loop, process_state::Children of_slurmstepd, size_t expected, Action none_will_come);

    void called(pid_t task);

private:
    void look();

    process_state::Children of_slurmstepd_;
    size_t expected_;
    Action none_will_come_;
    std::set<pid_t> called_;
    bool seen_a_task_ = false;  // so the list is the right one
    int empty_looks_ = 0;
    std::unique_ptr<Timer> timer_;
};

}  // namespace pmix_custom
