// Runs pmix-custom-sampler, within the memory that the job can spare, and merges what it finds.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "base/process.h"
#include "io/event_loop.h"
#include "node/task_control.h"

namespace pmix_custom {

// One sampler at a time.
class SamplerChild {
public:
    using Targets = std::vector<std::pair<pid_t, Rank>>;

    // `on_report` returns false for nonsense. `on_end` gets the reason, in the user's words, unless stop() came first.
    SamplerChild(EventLoop& loop, std::function<bool(const Bytes&)> on_report,
                 std::function<void(const std::string&)> on_end);

    Result<> start(const std::vector<std::string>& options, const Targets& targets);
    bool is_running() const { return running_.has_value(); }
    // A sampler has timing::sampling from its start, or from this call.
    void renew_deadline() { deadline_->start(timing::sampling); }
    void stop();

private:
    void receive();
    void await_exit();
    void end(const std::string& excuse);

    EventLoop& loop_;
    std::function<bool(const Bytes&)> on_report_;
    std::function<void(const std::string&)> on_end_;
    size_t allowance_bytes_ = 0;
    std::optional<ChildProcess> running_;
    std::vector<ChildProcess> killed_;  // until they have been reaped
    Fd output_;
    std::unique_ptr<Watch> output_watch_;
    std::unique_ptr<Timer> exit_timer_;
    std::unique_ptr<Timer> deadline_;
};

class SamplerProcess {
public:
    using Handler = TaskControl::PictureHandler;

    explicit SamplerProcess(EventLoop& loop);

    // Every rank of `processes` is in the picture, if only with a note. A call during another shares its picture.
    void sample(std::map<pid_t, Rank> processes, Handler done, const std::vector<std::string>& options = {});

private:
    bool receive(const Bytes& report);
    void conclude(const std::string& excuse);

    SamplerChild child_;
    std::vector<Handler> handlers_;
    std::map<pid_t, Rank> unsampled_;
    StackPicture picture_;
};

}  // namespace pmix_custom
