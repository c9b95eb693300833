#include "coordinator/spawn/srun_command.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "base/wire.h"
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

std::string as_argument(const std::string& option, const std::string& value) {
    return option == "label" || option == "overcommit" ? "--" + option : fmt::format("--{}={}", option, value);
}

}  // namespace

ProcessOptions srun_command(const SrunContext& srun, const SpawnOrder& order, const StepResources& resources,
                            int host_file) {
    const std::vector<std::string>& hosts = resources.hosts;
    Environment environment = srun.environment;
    std::erase_if(environment, [](const auto& variable) { return is_option_of_srun(variable.first); });
    environment[SpawnOrder::variable] = wire::to_text(order);
    // Slurm 24.11 refuses --nodes beside an arbitrary distribution, and would otherwise take the job's count.
    environment["SLURM_JOB_NUM_NODES"] = std::to_string(std::set(hosts.begin(), hosts.end()).size());
    // Unbound, the new ranks find the idle CPUs by themselves.
    if (srun.binds_cpus) environment["SLURM_CPU_BIND"] = "none";

    // The parent holds its CPUs, so without --overlap the step would wait for it to end.
    std::vector<std::string> arguments = {
        "srun",
        fmt::format("--jobid={}", order.parent.step.job),
        "--mpi=pmix_custom",
        "--job-name=spawn",
        "--overlap",
        "--immediate=60",
        "--input=none",
        "--distribution=arbitrary",
        fmt::format("--ntasks={}", hosts.size()),
        "--nodelist=/proc/self/fd/3",
        "--open-mode=append",
    };
    if (resources.gpus_per_node > 0) arguments.push_back(fmt::format("--gres=gpu:{}", resources.gpus_per_node));
    for (const auto& [option, value] : srun.options) arguments.push_back(as_argument(option, value));
    arguments.emplace_back(EXEC_PATH);
    return {srun.program, arguments, entries_of(environment), {-1, STDOUT_FILENO, STDERR_FILENO, host_file}};
}

Result<ChildProcess> start_srun(const SrunContext& srun, const SpawnOrder& order, const StepResources& resources) {
    const auto host_file = file_in_memory("hosts", join(resources.hosts, "\n") + "\n");
    if (!host_file) return failure_of(host_file);
    return start_process(srun_command(srun, order, resources, host_file->get()));
}

}  // namespace pmix_custom
