// Imitates pyxis's --container-unshare=net, which takes a task off the node's network after the MPI plugin has run.
// With the argument `always` it needs no option, as when enroot's own configuration asks for that.
#include <sched.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stddef.h>

SPANK_PLUGIN(pyxis, 1)

static bool was_asked;

static int on_option(int value, const char* argument, int remote) {
    (void)value;
    (void)argument;
    (void)remote;
    was_asked = true;
    return 0;
}

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    (void)arguments;
    static struct spank_option option = {"container-unshare", "NAMESPACES", "", 1, 0, on_option};
    was_asked = count > 0;
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
}

int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
    (void)spank;
    (void)count;
    (void)arguments;
    return was_asked ? unshare(CLONE_NEWUSER | CLONE_NEWNET) : 0;
}
