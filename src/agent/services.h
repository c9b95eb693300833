#pragma once

#include <memory>

#include "agent/hook.h"
#include "agent/peer_network.h"
#include "agent/tasks.h"
#include "pmi/server.h"
#include "pmix/server.h"

namespace pmix_custom {

// Everything that serves the ranks, once the step is known. It is never destroyed, since libpmix's thread holds on to
// it.
class Services {
public:
    struct Parts {
        EventLoop& loop;
        JobClock& clock;
        Uplink& uplink;
        const Step& step;
        std::unique_ptr<PeerNetwork> network;
        crypto::Secret secret{};
        bool traced = false;
        TimePoint began;
        Action all_tasks_ended;
    };

    explicit Services(Parts parts);

    // Starts libpmix, and joins the step.
    Result<> start(pmix::Server::Options options);

    // Answers the hook with its rank's environment, and watches the task from then on.
    void admit(const Hook& hook);

    const Tasks& tasks() const { return tasks_; }
    void terminate();

    // Runs `action` once a rank has spoken PMIx or PMI, which may be now or never.
    void when_in_use(Action action);

    // Passes on what others still need from this node, and has libpmix remove its clients' files.
    void leave(Action done);

    // Only once the loop has stopped for good.
    void close_network() { parts_.network.reset(); }

private:
    Result<launch::TaskReply> reply_for(Rank rank) const;
    void task_ended(Rank rank, std::optional<int> wait_status);
    void inspect(Callback<control::NodeStatus> reply);

    Parts parts_;
    Roster roster_;
    Tasks tasks_;
    Collectives collectives_;
    Reporter reporter_;
    Watchdog watchdog_;
    Timeline timeline_;
    Node node_;
    pmi::Server pmi_;
    std::unique_ptr<pmix::Server> pmix_;
    size_t tasks_left_;
    TimePoint ready_;
};

}  // namespace pmix_custom
