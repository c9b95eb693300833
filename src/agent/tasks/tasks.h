// The processes of this node's ranks: sees them end, learns how, and can end them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "agent/tasks/memory_kills.h"
#include "inspect/node/observer.h"
#include "io/event_loop.h"
#include "job/rank_set.h"
#include "node/task_control.h"

namespace pmix_custom {

class Tasks final : public TaskControl {
public:
    using EndHandler = std::function<void(Rank, std::optional<int> wait_status)>;

    // With `slurm_reports`, an end whose status the kernel won't tell us waits a moment for reaped().
    Tasks(EventLoop& loop, bool slurm_reports, EndHandler on_end);

    void watch(Rank rank, pid_t pid);
    // Stops watching a task that has gone from its hook, so that its pid means nothing.
    void forget(Rank rank);

    // Those in which the ranks need room, each after what it is to the user.
    using Directories = std::vector<std::pair<std::string, std::string>>;
    void note_directories(Directories directories) { directories_ = std::move(directories); }

    // slurmstepd has reaped the task.
    void reaped(Rank rank, int wait_status);
    // It has reaped them all. Reports those whose end we have yet to notice.
    void all_reaped();

    // With `grace`, SIGKILL follows after it.
    void signal(const RankSet& ranks, int signal, std::optional<Duration> grace);
    // Their children too, as far as those have stayed in the tasks' process groups.
    void signal_all(int signal) const;

    void terminate(Duration drain, Duration grace, bool ask_first) override;
    bool is_running(Rank rank) const override;
    void watch_program(Rank rank, uint32_t pid) override;
    std::optional<int> status_of_program(Rank rank) const override;
    uint64_t peak_memory_kib(Rank rank) const override;
    control::Findings examine() const override;
    void read_core(Rank rank, const PictureHandler& done) override;
    bool is_in_container(Rank rank) const override;
    bool all_stopped() const override;
    void observe(Observer::UseHandler done) override { observer_.observe(pids(), std::move(done)); }
    void sample_stacks(std::optional<Rank> only, PictureHandler done) override {
        observer_.sample_stacks(pids(), only, std::move(done));
    }
    void watch_ranks(Duration time, StillnessHandler done) override { observer_.watch(pids(), time, std::move(done)); }

private:
    struct Task {
        pid_t pid = 0;
        Fd pidfd;
        std::unique_ptr<Watch> watch;
        std::unique_ptr<Timer> kill_timer;
    };

    struct Client {
        pid_t pid = 0;
        Fd pidfd;               // if it is not the task itself
        std::string directory;  // in which it was working when it connected
    };

    Observer::Pids pids() const;
    std::vector<pid_t> survivors() const;
    pid_t program_or_task_of(Rank rank) const;
    void exited(Rank rank);
    void report(Rank rank, std::optional<int> wait_status);
    void poll_without_pidfd();

    EventLoop& loop_;
    Observer observer_;
    bool slurm_reports_;
    EndHandler on_end_;
    std::map<Rank, Task> running_;
    std::map<Rank, Client> programs_;  // the latest of each
    MemoryKills memory_kills_;
    Directories directories_;
    SamplerProcess core_reader_;
    std::map<Rank, std::unique_ptr<Timer>> awaiting_status_;
    std::unique_ptr<Timer> poll_timer_;
    std::unique_ptr<Timer> term_timer_;
    std::unique_ptr<Timer> kill_timer_;
    bool terminating_ = false;
};

}  // namespace pmix_custom
