// The processes of this node's ranks: sees them end, learns how, and can end them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <future>
#include <map>
#include <memory>

#include "inspect/node/observer.h"
#include "io/event_loop.h"
#include "job/rank_set.h"
#include "linux/cgroup.h"
#include "node/task_control.h"

namespace pmix_custom {

class Tasks final : public TaskControl {
public:
    using EndHandler = std::function<void(Rank, std::optional<int> wait_status)>;

    // With `slurm_reports`, an end whose status the kernel won't tell us waits a moment for reaped().
    Tasks(EventLoop& loop, bool slurm_reports, EndHandler on_end);

    // With `waits_for_children`, the task lasts until its cgroup is empty.
    void watch(Rank rank, pid_t pid, bool waits_for_children);
    // Stops watching a task that has gone from its hook, so that its pid means nothing.
    void forget(Rank rank);

    // The directories in which the ranks need room. Of several that are full, the first is named.
    struct Directory {
        std::string what;
        std::string path;
        bool is_nodes = false;  // only Slurm and we write there
    };
    using Directories = std::vector<Directory>;
    void note_directories(Directories directories) { directories_ = std::move(directories); }

    // slurmstepd has reaped the task.
    void reaped(Rank rank, int wait_status);
    // slurmstepd has reaped them all. Reports those whose end we have yet to notice.
    void all_reaped();

    // With `grace`, SIGKILL follows after it.
    void signal(const RankSet& ranks, int signal, std::optional<Duration> grace);
    // Signals the tasks' children too, as far as those have stayed in the tasks' process groups.
    void signal_all(int signal) const;

    void terminate(Duration drain, Duration grace, bool ask_first) override;
    bool is_running(Rank rank) const override;
    void watch_program(Rank rank, uint32_t pid) override;
    std::optional<int> status_of_program(Rank rank) const override;
    uint64_t peak_memory_kib(Rank rank) const override;
    bool may_dump_core(uint32_t pid) const override;
    std::optional<MemoryKills::Count> take_memory_kills() override;
    control::MemoryKill describe_memory_kill(const std::vector<Rank>& survivors) const override;
    bool is_dying(Rank rank, bool or_program) const override;
    std::optional<control::FullDirectory> find_full_directory() override;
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
        std::optional<Cgroup> cgroup;  // only if the task's children count
    };

    // A task whose own process has exited, and whose children go on.
    struct Lingering {
        Cgroup cgroup;
        std::optional<int> wait_status;
    };

    struct Client {
        pid_t pid = 0;
        Fd pidfd;               // if it is not the task itself
        std::string directory;  // in which it was working when it connected
    };

    Observer::Pids pids() const;
    pid_t program_or_task_of(Rank rank) const;
    void exited(Rank rank);
    void ended(Rank rank, std::optional<int> wait_status);
    void report(Rank rank, std::optional<int> wait_status);
    void poll_for_ends();

    EventLoop& loop_;
    Observer observer_;
    bool slurm_reports_;
    EndHandler on_end_;
    std::map<Rank, Task> running_;
    std::map<Rank, Lingering> lingering_;
    std::map<Rank, Client> programs_;  // the latest of each
    std::optional<MemoryKills> memory_kills_;
    bool has_sought_cgroup_ = false;
    Directories directories_;
    std::shared_future<std::optional<control::FullDirectory>> full_directory_;
    TimePoint full_directory_expires_;
    SamplerProcess core_reader_;
    std::map<Rank, std::unique_ptr<Timer>> awaiting_status_;
    std::unique_ptr<Timer> poll_timer_;
    std::unique_ptr<Timer> term_timer_;
    std::unique_ptr<Timer> kill_timer_;
    bool terminating_ = false;
};

}  // namespace pmix_custom
