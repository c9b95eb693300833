// What Slurm's own commands tell us. Unlike libslurm, they still answer when we were built for another Slurm.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom::cli {

// "24.11.5"
Result<std::string> slurm_version();

// `scontrol show config`, without the keys that have no value.
Result<KeyValues> slurm_config();

// What srun accepts for --mpi.
Result<std::vector<std::string>> mpi_types();

// Whether srun has our SPANK companion's options.
bool srun_has_companion();

// Fails, in srun's words, if slurmctld could never start a job with these options.
Result<> check_allocation(const std::vector<std::string>& srun_options);

Result<std::vector<std::string>> expand_hostlist(const std::string& hostlist);

struct Job {
    uint32_t id = 0;
    uint32_t leader = 0;  // of a heterogeneous job, under whose id its common steps run; otherwise `id`
    uint32_t owner = 0;
    uint32_t group = 0;
    std::vector<std::string> nodes;
    std::map<uint32_t, std::string> srun_host_of_step;
    bool is_suspended = false;
    bool runs_launcher = false;  // a step's tasks are daemons of mpirun or Hydra
};

struct ListedStep {
    std::string id, user, tasks, time, nodes, name;
};

// The numbered steps of the caller, or for root those of everybody.
Result<std::vector<ListedStep>> list_steps();

// By any id that squeue prints: "123", "123_4" or "123+1". The error is `not_found` unless the job has nodes.
Result<Job> find_job(const std::string& id);

// Slurm's name for a host, if that is one of the job's nodes.
std::optional<std::string> node_of_job(const Job& job, const std::string& host);

}  // namespace pmix_custom::cli
