/* A whole MPI job in which every rank sends to every other, and so needs every address. Rank 0 prints the count. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    /* MPI_Alltoall would pass small messages on through a few peers. */
    for (int distance = 1; distance < size; distance++) {
        const int from = (rank - distance + size) % size;
        int heard = -1;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % size, 0, &heard, 1, MPI_INT, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        if (heard != from) return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0) printf("%d ranks\n", size);
    return MPI_Finalize();
}
