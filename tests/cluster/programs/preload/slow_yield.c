// A rank of Open MPI that waits then naps inside its call, and costs next to no CPU.
#include <sched.h>
#include <unistd.h>

int sched_yield(void) {
    return usleep(50000);
}
