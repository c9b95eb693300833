// The tasks' hooks: those that have called, those that wait, and those that will never call.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <memory>
#include <set>
#include <vector>

#include "io/loop.h"
#include "linux/datagram.h"
#include "linux/process_state.h"
#include "protocol/launch.h"
#include "protocol/timing.h"

namespace pmix_custom {

// A task that is waiting in its hook for our answer.
struct Hook {
    launch::TaskCall call;
    ucred task{};  // by the kernel's word
    Fd socket;

    // The next task to call. The error is `closed` once slurmstepd has hung up.
    static Result<Hook> receive(Duration timeout);

    Result<launch::TaskHello> read_hello() const;
    // False if the task has gone.
    bool answer(const launch::TaskReply& reply, const Fd& pmi_socket) const;
    void refuse(const std::string& reason) const;
};

// Hooks that we can't answer yet. A hook gives up on silence, so each is told every so often that we are alive.
class WaitingHooks {
public:
    explicit WaitingHooks(Loop& loop) : timer_(loop.timer([this] { reassure(); })) {}

    void add(Hook hook) {
        hooks_.push_back(std::move(hook));
        if (!timer_->running()) timer_->start(timing::reassure_hooks);
    }
    size_t size() const { return hooks_.size(); }
    std::vector<Hook> take() {
        timer_->cancel();
        return std::exchange(hooks_, {});
    }

private:
    // A hook that is stopped reads nothing, and its socket must keep room for the reply.
    void reassure() {
        for (const Hook& hook : hooks_) {
            if (await(hook.socket.get(), POLLOUT, {}))
                static_cast<void>(send_datagram(hook.socket.get(), Bytes(std::string(launch::still_waiting)), {}, {}));
        }
        timer_->start(timing::reassure_hooks);
    }

    std::vector<Hook> hooks_;
    std::unique_ptr<Timer> timer_;
};

// Finds out that tasks have died before their hooks could call us, which Slurm tells no MPI plugin.
//
// slurmstepd forks all of a node's tasks before it lets the first go on. So once one has called, each of the others is
// among slurmstepd's children or has ended.
class MissingTasks {
public:
    // `none_will_come` runs once, if fewer than `expected` have called and slurmstepd has no other child.
    MissingTasks(Loop& loop, process_state::Children of_slurmstepd, size_t expected, Action none_will_come);

    void called(pid_t task);

private:
    void look();

    process_state::Children of_slurmstepd_;
    size_t expected_;
    Action none_will_come_;
    std::set<pid_t> called_;
    bool seen_a_task_ = false;  // so the list is the right one
    int empty_looks_ = 0;
    std::unique_ptr<Timer> timer_;
};

}  // namespace pmix_custom
