// The programs of a spawned step, as one of its nodes finds them.
#pragma once

#include "base/result.h"
#include "job/program.h"

namespace pmix_custom {

// Gives argv[0]'s file, so that a spawn which can't run is an error to its caller and not a failure afterwards.
Result<std::string> find_executable(const Program& program);

// What a task needs to become `program`.
Environment environment_for(const Program& program, uint32_t slot, uint32_t gpus_per_task);

}  // namespace pmix_custom
