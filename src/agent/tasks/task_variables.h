// The variables that a task gets beside those of the two servers. doc/configuration.md lists them all.
//
// A task's environment reaches shells, inner launchers and submitted jobs, so each has to be harmless there.
#pragma once

#include "base/crypto.h"
#include "node/step.h"
#include "protocol/launch.h"

namespace pmix_custom {

void add_variables_of_step(launch::TaskReply& reply, const Step& step, Rank rank, uint32_t node_rank,
                           const crypto::Secret& secret);

}  // namespace pmix_custom
