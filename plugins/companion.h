// The calls between the two plugins. Only a SPANK plugin is told how each task has ended, and only a SPANK plugin runs
// after another has moved a task into its container.
#pragma once

#include <cstdint>

namespace pmix_custom::companion {

// Runs on slurmstepd's main thread, after it has reaped a task.
using ExitHandler = void (*)(uint32_t local_rank, int wait_status) noexcept;
// What the companion exports as `subscribe_symbol`.
using Subscribe = void (*)(ExitHandler);

// Runs in a task's process, just before exec. Gives a descriptor that is to replace the PMI port, or -1.
using PmiSource = int (*)() noexcept;
// What the companion exports as `offer_symbol`.
using Offer = void (*)(PmiSource);

inline constexpr const char* library = "spank_pmix_custom.so";
inline constexpr const char* subscribe_symbol = "pmix_custom_on_task_exit_v1";
inline constexpr const char* offer_symbol = "pmix_custom_on_task_init_v1";

}  // namespace pmix_custom::companion
