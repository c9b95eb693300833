// Rank 2 waits for a message that nobody sends, and the others wait for rank 2.
#include <mpi.h>
#include <stdio.h>

__attribute__((noinline)) static void exchange_halo(int rank) {
    int value = 0;
    if (rank == 2) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // the receive
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);                     // the reduction
}

int main(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dprintf(1, "ready\n");
    exchange_halo(rank);
    return MPI_Finalize();
}
