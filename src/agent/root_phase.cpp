// All that the agent does as root once a task has called. Its inputs come from slurmstepd and from the kernel.
#include "agent/root_phase.h"

#include "agent/job_cgroup.h"
#include "agent/keeper.h"
#include "agent/slurmd_log.h"
#include "base/log.h"

namespace pmix_custom {
namespace {

// We inherit slurmd's protection from the OOM killer. In the job's cgroup we are as any of its tasks, and outside it
// the kernel should take us before any daemon.
void charge_to_job(const std::optional<std::string>& cgroup) {
    const Result<> entered = cgroup ? job_cgroup::enter(*cgroup) : Result<>();
    if (!entered) log::info("the agent's memory is not charged to the job: {}", entered.error().message);
    static_cast<void>(write_to("/proc/self/oom_score_adj", cgroup && entered ? "0" : "500"));
}

}  // namespace

Result<FromRoot> leave_root(const launch::SiteInfo& site, const std::string& machine_xml, Hook& first,
                            std::span<char> title) {
    slurmd_log::name_step(first.call.step);
    auto footprint = Footprint::make(site.spool_directory, first);
    if (!footprint) return failure_of(footprint);
    const pid_t agent = fork();
    if (agent < 0) {
        const Failure reason = fail_errno("fork");
        footprint->remove();
        return reason;
    }
    if (agent > 0) {
        // A hook must see its socket close if the agent dies.
        close(launch::calls_fd);
        first.socket.reset();
        keep(agent, site, *footprint, first.mounts, title);
    }

    charge_to_job(footprint->cgroup());
    auto directory = StepDirectory::open(footprint->directory());
    if (!directory) return failure_of(directory);
    auto topology = pmix::Topology::for_task(machine_xml, first.task.pid);
    if (!topology) return failure_of(topology);
    process_state::Children of_slurmstepd(static_cast<pid_t>(site.slurmstepd_pid));
    if (auto dropped = become(footprint->user(), first.mounts); !dropped) return failure_of(dropped);
    return FromRoot{std::move(*footprint), std::move(*directory), std::move(*topology), std::move(of_slurmstepd)};
}

}  // namespace pmix_custom
