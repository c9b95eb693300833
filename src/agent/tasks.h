// The processes of this node's ranks: sees them end, and can end them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "io/event_loop.h"
#include "job/rank_set.h"
#include "node/task_control.h"

namespace pmix_custom {

class Tasks final : public TaskControl {
public:
    using EndHandler = std::function<void(Rank, std::optional<int> wait_status)>;

    Tasks(EventLoop& loop, EndHandler on_end);

    void watch(Rank rank, pid_t pid);

    // Stops watching a task that has gone from its hook, so that its pid means nothing.
    void forget(Rank rank);

    // With `grace`, SIGKILL follows after it.
    void signal(const RankSet& ranks, int signal, std::optional<Duration> grace);

    // Their children too, as far as those have stayed in the tasks' process groups.
    void signal_all(int signal) const;

    // slurmstepd has reaped every task. Reports those whose end we have yet to notice.
    void all_reaped();

    void terminate(Duration drain, Duration grace) override;
    bool any_running() const override;
    bool all_stopped() const override;

private:
    struct Task {
        pid_t pid = 0;
        Fd pidfd;
        std::unique_ptr<Watch> watch;
        std::unique_ptr<Timer> kill_timer;
    };

    void exited(Rank rank);
    void poll_without_pidfd();

    EventLoop& loop_;
    EndHandler on_end_;
    std::map<Rank, Task> running_;
    std::unique_ptr<Timer> poll_timer_;
    std::unique_ptr<Timer> term_timer_;
    std::unique_ptr<Timer> kill_timer_;
    bool terminating_ = false;
};

}  // namespace pmix_custom
