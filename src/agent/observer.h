// Looks at what the tasks' programs are doing. Their stacks are read by another process, pmix-custom-sampler.
#pragma once

#include <map>

#include "collective/stack_tree.h"
#include "io/event_loop.h"

namespace pmix_custom {

// Requests that come while it is looking share that look.
class Observer {
public:
    using Pids = std::map<Rank, pid_t>;
    using UseHandler = std::function<void(std::vector<control::ProcessUse>)>;

    explicit Observer(EventLoop& loop);

    void observe(const Pids& tasks, UseHandler done);
    void sample_stacks(const Pids& tasks, PictureHandler done);

private:
    void conclude_use();
    Result<> start_sampler();
    void read_sampler();
    void conclude_stacks(const std::string& excuse);

    EventLoop& loop_;

    std::vector<UseHandler> use_handlers_;
    std::vector<std::pair<control::ProcessUse, Duration>> cpu_times_;
    TimePoint observed_at_;
    std::unique_ptr<Timer> use_timer_;

    std::vector<PictureHandler> picture_handlers_;
    Pids sampled_;
    std::vector<pid_t> samplers_;  // until they have been reaped
    Fd output_;
    std::unique_ptr<Watch> output_watch_;
    std::string received_;
    std::unique_ptr<Timer> sampler_timer_;
};

}  // namespace pmix_custom
