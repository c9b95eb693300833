// The second OpenSHMEM process ends the whole program with success, while the others wait in a barrier.
#include <shmem.h>

int main(void) {
    shmem_init();
    if (shmem_my_pe() == 1) shmem_global_exit(0);
    shmem_barrier_all();
    return 1;
}
