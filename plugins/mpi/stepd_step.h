// The plugin's part in slurmstepd, and in the tasks that it forks.
#pragma once

#include <memory>
#include <string>

#include "agent_process.h"
#include "base/time.h"
#include "slurm_private.h"

namespace pmix_custom {

class StepdStep {
public:
    // As root, before the step has a cgroup that would hold the agent.
    StepdStep();

    // As root. No failure is reported here: a task hook can tell the coordinator why the agent is missing, and root
    // dials nobody.
    void prefork(const KeyValues& mpi_conf, bool reports_exits, char*** environment);
    void task_reaped(const launch::TaskExit& exit) const;

    // In the task's process, as the user. False if the task must not run.
    bool prepare_task(const slurm::TaskInfo& task, char*** environment) const;
    // Later in the same process: a descriptor for PMI_FD if the task has left the PMI port's network since, or else -1.
    static int pmi_descriptor_if_cut_off() noexcept;

private:
    Result<> call_agent(const slurm::TaskInfo& task, char*** environment) const;
    void report(const slurm::TaskInfo& task, const std::string& message) const;

    Result<std::unique_ptr<AgentProcess>> agent_;
    Result<> introduced_;
    launch::SiteInfo site_;
    std::string ticket_;
};

}  // namespace pmix_custom
