// Looks at what the tasks' programs are doing.
#pragma once

#include <map>

#include "agent/tasks/cpu_use.h"
#include "agent/tasks/sampler_process.h"
#include "protocol/control.h"

namespace pmix_custom {

// Requests that come while it is looking share that look.
class Observer {
public:
    using Pids = std::map<Rank, pid_t>;
    using UseHandler = std::function<void(const control::Observation&)>;

    explicit Observer(EventLoop& loop);

    void observe(const Pids& tasks, UseHandler done);
    void sample_stacks(const Pids& tasks, SamplerProcess::Handler done);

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

    SamplerProcess sampler_;
};

}  // namespace pmix_custom
