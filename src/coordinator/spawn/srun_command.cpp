#include "coordinator/spawn/srun_command.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "base/wire_text.h"
#include "job/environment.h"

namespace pmix_custom {
namespace {

// srun takes most of its options from the environment too, where it would find the parent's.
bool is_option_of_srun(std::string_view name) {
    constexpr auto facts = std::to_array<std::string_view>({
        "SLURM_CLUSTER_NAME",
        "SLURM_CONF",
        "SLURM_HET_SIZE",
        "SLURM_JOB",
        "SLURM_JWT",
        "SLURM_NODELIST",
        "SLURM_NODE_ALIASES",
        "SLURM_PMIX_",
        "SLURM_SUBMIT_",
        "SLURM_WORKING_CLUSTER",
    });
    if (name == "SLURM_PMIX_TRACE" || name.starts_with("SRUN_")) return true;
    return name.starts_with("SLURM_") && !starts_with_any(name, facts);
}

}  // namespace

ProcessOptions srun_command(const SrunContext& srun, const SpawnOrder& order, const std::vector<std::string>& hosts) {
    Environment environment = srun.environment;
    std::erase_if(environment, [](const auto& variable) { return is_option_of_srun(variable.first); });
    environment[SpawnOrder::variable] = wire::to_text(order);
    // Slurm 24.11 refuses --nodes beside an arbitrary distribution, and would otherwise take the job's count.
    environment["SLURM_JOB_NUM_NODES"] = std::to_string(std::set(hosts.begin(), hosts.end()).size());
    // Unbound, the new ranks find the idle CPUs by themselves.
    if (srun.binds_cpus) environment["SLURM_CPU_BIND"] = "none";

    // The parent holds its CPUs, so without --overlap the step would wait for it to end.
    const std::vector<std::string> arguments = {
        "srun",
        fmt::format("--jobid={}", order.parent.step.job),
        "--mpi=pmix_custom",
        "--job-name=spawn",
        "--overlap",
        "--immediate=60",
        "--input=none",
        "--distribution=arbitrary",
        fmt::format("--ntasks={}", hosts.size()),
        "--nodelist=" + join(hosts, ","),
        EXEC_PATH,
    };
    return {srun.program, arguments, entries_of(environment), {-1, STDOUT_FILENO, STDERR_FILENO}};
}

}  // namespace pmix_custom
