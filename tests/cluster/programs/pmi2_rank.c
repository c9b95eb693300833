// Prints the rank that libpmi2 gives when it is asked after init.
#include <slurm/pmi2.h>
#include <stdio.h>

int main(void) {
    int spawned = 0;
    int size = 0;
    int rank = 0;
    int app = 0;
    if (PMI2_Init(&spawned, &size, &rank, &app) != PMI2_SUCCESS || PMI2_Job_GetRank(&rank) != PMI2_SUCCESS) return 1;
    printf("rank %d of %d\n", rank, size);
    return PMI2_Finalize();
}
