// Passes each task's wait status on to the MPI plugin. Before Linux 6.15, only the task's parent can be sure to get it.

// Slurm's header declares the hooks without a linkage.
extern "C" {
#include <slurm/spank.h>
}

#include "plugins/companion.h"

namespace {

pmix_custom::companion::ExitHandler exit_handler = nullptr;

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void pmix_custom_on_task_exit_v1(pmix_custom::companion::ExitHandler handler) {
    exit_handler = handler;
}

[[gnu::visibility("default")]] int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
    int local_rank = 0;
    int wait_status = 0;
    if (exit_handler != nullptr && spank_get_item(spank, S_TASK_ID, &local_rank) == ESPANK_SUCCESS &&
        spank_get_item(spank, S_TASK_EXIT_STATUS, &wait_status) == ESPANK_SUCCESS) {
        exit_handler(static_cast<uint32_t>(local_rank), wait_status);
    }
    return 0;
}
}
