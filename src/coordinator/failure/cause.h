// Why a step is being ended.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/failure_record.h"

namespace pmix_custom {

struct Cause {
    std::string message;               // empty if another step has told the user
    std::optional<int> exit_code = 1;  // nothing if we don't know how the task ended
    std::vector<NodeId> nodes = {};    // that the message names, and whose logs get it too
    FailureRecord record = {};         // its node is the first of those, unless it names one
    bool looks_cancelled = false;      // then Slurm has spoken, and its exit code stands
};

// What srun is to exit with.
struct ExitCode {
    int code = 0;            // 0 leaves it to Slurm
    bool must_fail = false;  // then Slurm's 0 becomes 1
};

}  // namespace pmix_custom
