// Reads the job's shape from Slurm's variables.
#pragma once

#include <optional>
#include <string_view>

#include "job/ids.h"
#include "job/job_shape.h"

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

}  // namespace pmix_custom
