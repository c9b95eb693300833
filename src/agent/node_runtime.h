// Everything that serves the ranks, once the step is known: the node, its tasks' processes and both bridges.
#pragma once

#include <memory>

#include "agent/tasks/hooks.h"
#include "agent/tasks/node_ranks.h"
#include "agent/tasks/tasks.h"
#include "pmi/server.h"
#include "pmix/server.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

// A runtime that has started must never be destroyed, since libpmix's thread holds on to it.
class NodeRuntime {
public:
    struct Parts {
        EventLoop& loop;
        JobClock& clock;
        Uplink& uplink;
        const Step& step;
        std::unique_ptr<Transport> transport;
        NodeRanks node_ranks;
        std::string node_address;
        crypto::Secret secret{};
        bool traced = false;
        bool slurm_reports_exits = false;
        TimePoint began;
        Action all_tasks_ended;
    };

    explicit NodeRuntime(Parts parts);

    // Starts libpmix, and joins the step.
    Result<> start(pmix::Server::Options options);

    // Answers the hook with its rank's environment, and watches the task from then on.
    void admit(Hook hook);

    void task_reaped(const launch::TaskExit& exit);
    // The tasks that have not called have ended.
    void no_more_hooks();

    Tasks& tasks() { return tasks_; }

    // Passes on what others still need from this node, and has libpmix remove its clients' files.
    void leave(Action done);
    // Only once the loop has stopped for good.
    void close_network() { network_.reset(); }

private:
    Result<> reserve_rendezvous();
    void fetch_rendezvous();
    void answer(const Hook& hook);
    Result<launch::TaskReply> variables_for(Rank rank) const;
    uint32_t node_rank_of(Rank rank) const;
    void refuse(const Hook& hook, const std::string& reason);
    void task_ended(Rank rank, std::optional<int> wait_status);

    Parts parts_;
    std::unique_ptr<PeerNetwork> network_;
    Tasks tasks_;
    Node node_;
    pmi::Server pmi_;
    std::unique_ptr<pmix::Server> pmix_;
    WaitingHooks awaiting_rendezvous_;
    size_t tasks_left_;
    std::unique_ptr<Timer> settled_timer_;
    ReservedPort rendezvous_port_;
    std::optional<Result<control::Rendezvous>> rendezvous_;
};

}  // namespace pmix_custom
