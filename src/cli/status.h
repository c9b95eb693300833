// `pmix-custom status`: finds the srun of each step, on this host or another, and asks it.
#pragma once

#include "cli/slurm_commands.h"
#include "cli/step_report.h"

namespace pmix_custom::cli {

struct StepSelection {
    std::string job;               // as squeue prints it: "123", "123_4" or "123+1"
    std::optional<uint32_t> step;  // or all of them
    bool with_stacks = false;

    // "JOB" or "JOB.STEP"
    static std::optional<StepSelection> parse(std::string_view text);
    // Nothing unless there are steps, and all are of one job.
    static std::optional<StepSelection> only_job_of(const std::vector<ListedStep>& steps);
};

struct JobStatus {
    std::vector<StepReport> steps;
    std::vector<std::string> errors;  // at least one, if there is no step
};

JobStatus find_status(const StepSelection& selection);

// For find_status() on another host: prints what this host's sruns say, encoded.
void relay_status(const StepSelection& selection);

}  // namespace pmix_custom::cli
