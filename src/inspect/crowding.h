// Threads that wait for a CPU while others of their step's CPUs are idle.
#pragma once

#include <string>

#include "job/layout.h"

namespace pmix_custom {

using CpuSet = RankSet;

// "CPU 0", or "CPUs 1-7"
std::string describe_cpus(const CpuSet& cpus);

struct Crowding {
    RankSet ranks;
    uint32_t threads = 0;  // that want to run, which are more than the CPUs
    CpuSet cpus;           // to which they are all bound
    CpuSet idle;

    static auto fields(auto& m) { return std::tie(m.ranks, m.threads, m.cpus, m.idle); }
};

// With the srun option to try. Nodes that have the same CPUs crowded share a line, and there are only a few lines.
std::vector<std::string> describe_all(const std::vector<Crowding>& crowdings, const Layout& layout);

}  // namespace pmix_custom
