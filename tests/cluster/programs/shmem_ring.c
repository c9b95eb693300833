// Each OpenSHMEM process writes its number into the next one's memory, and prints what it received.
#include <shmem.h>
#include <stdio.h>

int main(void) {
    static int left = -1;
    shmem_init();
    const int rank = shmem_my_pe();
    const int size = shmem_n_pes();
    shmem_int_p(&left, rank, (rank + 1) % size);
    shmem_barrier_all();
    printf("{\"rank\": %d, \"size\": %d, \"left\": %d}\n", rank, size, left);
    fflush(stdout);
    shmem_finalize();
    return 0;
}
