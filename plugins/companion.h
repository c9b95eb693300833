// The one call between the two plugins. Slurm tells only a SPANK plugin how each task has ended.
#pragma once

#include <cstdint>

namespace pmix_custom::companion {

// Runs on slurmstepd's main thread, after it has reaped a task.
using ExitHandler = void (*)(uint32_t local_rank, int wait_status) noexcept;
// What the companion exports as `subscribe_symbol`.
using Subscribe = void (*)(ExitHandler);

inline constexpr const char* library = "spank_pmix_custom.so";
inline constexpr const char* subscribe_symbol = "pmix_custom_on_task_exit_v1";

}  // namespace pmix_custom::companion
