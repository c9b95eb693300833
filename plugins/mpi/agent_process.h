// slurmstepd's hold on its agent. This runs as root, so it takes nothing from the agent but log lines.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "base/files.h"
#include "protocol/launch.h"

namespace pmix_custom {

class AgentProcess {
public:
    // Returns at once, so that the agent's start overlaps slurmstepd's own.
    static Result<std::unique_ptr<AgentProcess>> start();

    // Tells the agent that the step is over, and waits a bounded time for it and its keeper to clean up.
    ~AgentProcess();

    // Waits until the agent runs, and tells it about the node. The error holds its last words.
    Result<> introduce(const launch::SiteInfo& site, const std::string& ticket);
    void task_reaped(const launch::TaskExit& exit) const;

    // For the task hooks.
    int calls_socket() const { return calls_.get(); }

private:
    AgentProcess() = default;
    Result<> await_greeting();
    void copy_log();

    pid_t starter_ = 0;  // exits as soon as it has forked the real thing out of our process tree
    Fd calls_;
    Fd lifeline_;
    Fd log_;
    Fd ticket_;
    Fd exits_;
    Fd exits_reader_;  // so that a write never raises SIGPIPE
    std::thread log_thread_;
};

}  // namespace pmix_custom
