// slurmstepd's hold on its keeper and agent. slurmstepd is root, so it takes nothing from the agent but log lines.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "base/files.h"
#include "base/process.h"
#include "protocol/launch.h"

namespace pmix_custom {

class AgentProcess {
public:
    // Returns at once, so that the keeper's start overlaps slurmstepd's own.
    static Result<std::unique_ptr<AgentProcess>> start();

    // Tells the agent that the step is over, and waits a bounded time for it and its keeper to clean up.
    ~AgentProcess();

    // Waits until the keeper runs, and gives it its order. The error holds the keeper's last words.
    Result<> introduce(const launch::KeeperOrder& order, const launch::Instructions& instructions);
    void task_reaped(const launch::TaskExit& exit) const;

    // The socket on which the task hooks call.
    int calls_socket() const { return calls_.get(); }

private:
    AgentProcess() = default;
    Result<> await_greeting();
    void copy_log();

    std::optional<ChildProcess> starter_;  // exits as soon as it has forked the keeper out of our process tree
    Fd calls_;
    Fd lifeline_;
    Fd log_;
    Fd instructions_;
    Fd exits_;
    Fd exits_reader_;  // so that a write never raises SIGPIPE
    std::thread log_thread_;
};

}  // namespace pmix_custom
