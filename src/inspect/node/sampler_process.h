// Runs pmix-custom-sampler, within the memory that the job can spare, and merges what it finds.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "base/process.h"
#include "io/event_loop.h"
#include "node/task_control.h"

namespace pmix_custom {

class SamplerProcess {
public:
    using Handler = TaskControl::PictureHandler;

    explicit SamplerProcess(EventLoop& loop);

    // Every rank of `processes` is in the picture, if only with a note. A call during another shares its picture.
    void sample(std::map<pid_t, Rank> processes, Handler done, const std::vector<std::string>& options = {});

private:
    Result<> start(const std::vector<std::string>& options);
    void receive();
    void await_exit();
    void conclude(const std::string& excuse);

    EventLoop& loop_;
    std::vector<Handler> handlers_;
    std::map<pid_t, Rank> unsampled_;
    StackPicture picture_;
    size_t allowance_bytes_ = 0;
    std::optional<ChildProcess> running_;
    std::vector<ChildProcess> killed_;  // until they have been reaped
    Fd output_;
    std::unique_ptr<Watch> output_watch_;
    std::unique_ptr<Timer> exit_timer_;
    std::unique_ptr<Timer> deadline_;
};

}  // namespace pmix_custom
