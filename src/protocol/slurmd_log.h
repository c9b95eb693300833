// The log of the keeper and the agent goes to the plugin, which copies it into the slurmd log.
#pragma once

#include <string_view>

#include "base/log.h"
#include "protocol/failure_record.h"
#include "protocol/launch.h"

namespace pmix_custom::slurmd_log {

// With `debug`, debug lines are shown whatever the daemon's level.
void open(log::Level daemons_level, bool debug);

// The keeper names the step, so that the user has no say in it.
void name_step(StepId step, uint32_t uid);

// The plugin adds the step and the uid, and writes it as JSON.
void record_failure(const FailureRecord& record);

// Reaches the user by way of a task's standard error. For when the coordinator can't be told.
void tell_user(std::string_view message);

}  // namespace pmix_custom::slurmd_log
