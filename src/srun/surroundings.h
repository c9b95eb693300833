// What srun's own variables and limits mean for its step.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "job/ids.h"
#include "job/settings.h"
#include "job/spawn.h"

namespace pmix_custom {

// "8(x2),4". The counts add up to INT32_MAX at most.
std::optional<std::vector<PerNode>> parse_per_node(std::string_view list);

struct ShapeSources {
    uint32_t job = 0;
    Environment at_start;  // srun goes on to overwrite the job's counts with the step's
    Environment now;
    std::optional<std::string> cpus_per_task;  // srun's option
};

// The tasks that sbatch or salloc asked for. Anywhere else, as many tasks like this step's as the job has CPUs for.
JobShape shape_of_job(const ShapeSources& sources);

// One line for each variable that won't do what its user thinks: a value that was ignored, a misspelt SLURM_PMIX_*, or
// a PMIX_MCA_* with which no client can use our server.
std::vector<std::string> variable_warnings(const Environment& job, const Settings& settings);

// Raises srun's limit on open files as far as it goes, and fails if that is too few for a step of so many nodes.
Result<> ensure_descriptors(uint32_t nodes);

}  // namespace pmix_custom
