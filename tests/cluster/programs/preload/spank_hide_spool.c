// A SPANK plugin that gives each task mounts of its own, in which an empty tmpfs lies over the spool. So does a private
// /tmp at a site whose spool is there, and an image that a user mounts.
#include <sched.h>
#include <slurm/spank.h>
#include <stddef.h>
#include <sys/mount.h>

SPANK_PLUGIN(hide_spool, 1)

int slurm_spank_task_init_privileged(spank_t spank, int count, char** arguments) {
    (void)spank;
    if (count != 1 || unshare(CLONE_NEWNS) != 0) return -1;
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0) return -1;
    return mount("tmpfs", arguments[0], "tmpfs", 0, NULL);
}
