// Finds threads that wait for a CPU while others of the step's CPUs are idle, from two readings of /proc.
#pragma once

#include <sys/types.h>

#include <map>

#include "base/time.h"
#include "job/placement.h"

namespace pmix_custom {

struct CpuReading {
    struct Thread {
        Rank rank = 0;
        CpuSet cpus;
        Duration runnable{};  // so far: running, or waiting to
    };

    std::map<pid_t, Thread> threads;
    std::map<uint32_t, Duration> idle;  // so far, by CPU

    static CpuReading of(const std::map<pid_t, Rank>& processes);
};

// Those that Slurm has given the task's step on this node, as far as that can be known.
CpuSet cpus_of_step(pid_t task);

std::vector<Crowding> find_crowding(const CpuReading& before, const CpuReading& after, Duration window,
                                    const CpuSet& steps_cpus);

}  // namespace pmix_custom
