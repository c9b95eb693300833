// The variables that a task gets beside those of the two servers. pmix_custom(7) lists them all.
//
// A task's environment reaches shells, inner launchers and submitted jobs, so each has to be harmless there.
#pragma once

#include "base/crypto.h"
#include "base/result.h"
#include "job/spawn.h"
#include "node/step.h"
#include "protocol/control.h"
#include "protocol/launch.h"

namespace pmix_custom {

// The variables of torchrun, for PyTorch's env:// method. Some libraries act on their mere presence.
Environment torch_variables(const Step& step, Rank rank, const control::Rendezvous& rendezvous);

// The file of a spawned program. The node looks for it first, so that a spawn which can't run is an error to its caller
// and not a failure afterwards.
Result<std::string> find_executable(const Program& program);

// What a task needs to become `program`.
Environment environment_for(const Program& program, uint32_t slot, uint32_t gpus_per_task);

void add_variables_of_step(launch::TaskReply& reply, const Step& step, Rank rank, uint32_t node_rank,
                           const crypto::Secret& secret);

}  // namespace pmix_custom
