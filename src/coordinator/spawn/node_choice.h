// Chooses the nodes of a spawned step.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "job/spawn.h"

namespace pmix_custom {

// The nodes that the job has, whether or not this step runs on them.
struct Allocation {
    struct Host {
        std::string name;
        uint32_t cpus = 0;
    };
    std::vector<Host> hosts;
};

// What the job has, and what runs there already.
struct Occupancy {
    Allocation allocation;
    JobShape shape;
    std::map<std::string, uint32_t> busy;  // the ranks on each host
    bool overcommit = false;
};

// The host of each new rank: in task slots that no rank has while there are any, then beside other steps' ranks, and
// then on any CPU. The new ranks share a CPU among themselves only with `overcommit`.
Result<std::vector<std::string>> place(const std::vector<Program>& programs, const Occupancy& job);

// How many GPUs the job has on each of the hosts, or 0 if they differ, which srun has no way to ask for, or if the
// job did not ask for GPUs by the task.
uint32_t gpus_on_each(const std::vector<std::string>& hosts, const Occupancy& job);

}  // namespace pmix_custom
