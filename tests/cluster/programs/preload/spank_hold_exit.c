// A SPANK plugin that holds slurmstepd, after its tasks have ended, until the file in its argument exists.
#include <slurm/spank.h>
#include <unistd.h>

SPANK_PLUGIN(hold_exit, 1)

int slurm_spank_exit(spank_t spank, int count, char** arguments) {
    while (spank_remote(spank) == 1 && count == 1 && access(arguments[0], F_OK) != 0) usleep(10000);
    return 0;
}
