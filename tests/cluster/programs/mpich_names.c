// Rank 0 publishes a name and withdraws it. The last rank prints what it finds before, between and after.
#include <mpi.h>
#include <stdio.h>

static void look_up(int seeker) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Barrier(MPI_COMM_WORLD);
    if (seeker) puts(MPI_Lookup_name("ocean", MPI_INFO_NULL, port) == MPI_SUCCESS ? port : "nothing");
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    const char* port = "tag#0$port#4242$";
    look_up(rank == size - 1);
    if (rank == 0 && MPI_Publish_name("ocean", MPI_INFO_NULL, port) != MPI_SUCCESS) return 1;
    look_up(rank == size - 1);
    if (rank == 0 && MPI_Unpublish_name("ocean", MPI_INFO_NULL, port) != MPI_SUCCESS) return 1;
    look_up(rank == size - 1);
    MPI_Finalize();
    return 0;
}
