// Looks at what the tasks' programs are doing, and at how they share the CPUs.
#pragma once

#include <sys/types.h>

#include <map>

#include "base/time.h"
#include "inspect/crowding.h"
#include "inspect/node/rank_watch.h"
#include "protocol/control.h"

namespace pmix_custom {

// Finds threads that wait for a CPU while others of the step's CPUs are idle, from two readings of /proc.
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

// The CPUs that Slurm has given the task's step on this node, as far as that can be known.
CpuSet cpus_of_step(pid_t task);

std::vector<Crowding> find_crowding(const CpuReading& before, const CpuReading& after, Duration window,
                                    const CpuSet& steps_cpus);

// Requests that come during a look share that look.
class Observer {
public:
    using Pids = std::map<Rank, pid_t>;
    using UseHandler = std::function<void(const control::Observation&)>;

    explicit Observer(EventLoop& loop);

    void observe(const Pids& tasks, UseHandler done);
    void sample_stacks(const Pids& tasks, std::optional<Rank> only, SamplerProcess::Handler done);
    void watch(const Pids& tasks, Duration time, RankWatch::Handler done);

private:
    void conclude_use();

    EventLoop& loop_;

    std::vector<UseHandler> use_handlers_;
    std::vector<std::pair<control::ProcessUse, Duration>> cpu_times_;
    std::map<pid_t, Rank> observed_;  // with their workers
    CpuReading reading_;
    CpuSet steps_cpus_;
    TimePoint observed_at_;
    std::unique_ptr<Timer> use_timer_;

    bool of_launcher_ = false;

    SamplerProcess sampler_;
    SamplerProcess one_ranks_sampler_;
    RankWatch watch_;
};

}  // namespace pmix_custom
