// Each command's result, for people (text.cpp) and for programs (json.cpp). pmix-custom(1) describes both.
#pragma once

#include "cli/bench.h"
#include "cli/doctor.h"
#include "cli/slurm_commands.h"
#include "cli/status.h"

namespace pmix_custom::cli {

std::string as_text(const Checkup& checkup);
std::string as_text(const Benchmark& benchmark);
std::string as_text(const JobStatus& status, bool in_full);
std::string as_text(const std::vector<ListedStep>& steps);

std::string as_json(const Checkup& checkup);
std::string as_json(const Benchmark& benchmark);
std::string as_json(const JobStatus& status);
std::string as_json(const std::vector<ListedStep>& steps, const JobStatus& of_only_job);
std::string as_json(const Error& error);

}  // namespace pmix_custom::cli
