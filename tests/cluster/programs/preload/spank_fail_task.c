// A SPANK plugin that fails the task whose rank is in $FAIL_TASK, before the task has reached the MPI plugin's hook.
#include <slurm/spank.h>
#include <stdint.h>
#include <stdlib.h>

SPANK_PLUGIN(fail_task, 1)

int slurm_spank_task_init_privileged(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    char wanted[16];
    uint32_t rank = 0;
    if (spank_getenv(spank, "FAIL_TASK", wanted, sizeof wanted) != ESPANK_SUCCESS) return 0;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    return rank == strtoul(wanted, NULL, 10) ? -1 : 0;
}
