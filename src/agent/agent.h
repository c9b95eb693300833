// The agent's life as the job's user: learn the step, gather the tasks' hooks, serve, and leave.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/directories.h"
#include "agent/node_runtime.h"
#include "agent/tasks/hooks.h"
#include "protocol/ticket.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

// What only root could get at.
struct FromKeeper {
    StepDirectory directory;
    pmix::Topology topology;
    process_state::Children of_slurmstepd;
};

class Agent {
public:
    Agent(EventLoop& loop, launch::SiteInfo site, FromKeeper from_keeper);

    // Returns when slurmstepd has finished with the step, and the step's files are gone.
    Result<> run(Hook first);

private:
    Result<> read_instructions(const launch::TaskHello& hello, const launch::TaskCall& call);
    void take(Hook hook);
    void on_call();
    void fetch_layout();
    void tell_of_late_layout(Duration waited);
    void set_layout(const Bytes& encoded);
    void start_if_ready();
    Result<> start();
    void refuse_all(const std::string& reason);

    void on_exits();
    void on_lifeline();
    void leave();

    EventLoop& loop_;
    JobClock clock_;
    launch::SiteInfo site_;
    FromKeeper from_keeper_;
    TimePoint began_;

    // From the first hook
    launch::TaskCall first_call_;
    Ticket ticket_;
    Ticket::Details details_;
    Settings settings_;
    std::string working_directory_;
    std::string tmp_directory_;
    std::optional<TcpTransport> control_transport_;
    std::unique_ptr<Uplink> uplink_;

    std::vector<Fd> low_descriptors_;  // set aside for libpmix, before the tasks' sockets take them
    WaitingHooks waiting_;
    std::map<Rank, std::vector<uint32_t>> cpus_;
    std::optional<Step> step_;
    std::unique_ptr<NodeRuntime> runtime_;
    std::optional<std::string> failure_;  // why no task may start

    std::unique_ptr<Watch> calls_watch_;
    std::unique_ptr<Watch> lifeline_watch_;
    std::unique_ptr<Watch> exits_watch_;
    std::optional<MissingTasks> missing_tasks_;
    std::unique_ptr<Timer> layout_timer_;
    std::unique_ptr<Timer> straggler_timer_;
    bool stragglers_given_up_ = false;
    bool no_more_hooks_ = false;
    bool leaving_ = false;
};

}  // namespace pmix_custom
