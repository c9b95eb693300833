/* The smallest MPI job that proves its wire-up: every rank's host reaches rank 0, which prints them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    char host[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0;
    MPI_Get_processor_name(host, &length);
    char* hosts = calloc((size_t)size, sizeof host);
    if (hosts == NULL) {
        return MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Gather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (int peer = 0; rank == 0 && peer < size; peer++) {
        printf("hello from rank %d of %d on %s\n", peer, size, &hosts[(size_t)peer * sizeof host]);
    }
    free(hosts);
    return MPI_Finalize();
}
