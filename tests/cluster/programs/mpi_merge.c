// mpi_merge spawn COUNT | accept | connect: merges with other steps' ranks, and prints a line of JSON that says who
// shares this rank's node. `accept` passes its port in a file.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi_sharers.h"

static void merge(MPI_Comm others, int come_last) {
    MPI_Comm all = MPI_COMM_NULL;
    MPI_Comm half = MPI_COMM_NULL;
    int rank = 0;
    MPI_Intercomm_merge(others, come_last, &all);
    MPI_Comm_rank(all, &rank);
    printf("{\"rank\": %d", rank);
    print_sharers(all, rank, "node", MPI_COMM_TYPE_SHARED);
    print_sharers(all, rank, "thread", OMPI_COMM_TYPE_HWTHREAD);

    // Open MPI 5 hangs here if the ranks disagree on who shares a node.
    int sum = 0;
    MPI_Comm_split(all, rank % 2, 0, &half);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half);
    MPI_Bcast(&sum, 1, MPI_INT, 0, half);
    printf(", \"sum\": %d}\n", sum);
    fflush(stdout);
    MPI_Comm_free(&half);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
}

static MPI_Comm meet(int accepts) {
    char port[MPI_MAX_PORT_NAME] = "";
    int rank = 0;
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0 && accepts) {
        MPI_Open_port(MPI_INFO_NULL, port);
        if (symlink(port, "port") != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    while (rank == 0 && !accepts && readlink("port", port, sizeof port - 1) < 0) usleep(20000);
    (accepts ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others);
    return others;
}

int main(int argc, char** argv) {
    static char whole_line[4096];
    setvbuf(stdout, whole_line, _IOFBF, sizeof whole_line);
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&others);
    if (others != MPI_COMM_NULL) {
        merge(others, 1);
    } else if (argc > 2) {
        const int count = (int)strtol(argv[2], NULL, 10);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
        merge(others, 0);
    } else {
        const int accepts = argc > 1 && strcmp(argv[1], "accept") == 0;
        merge(meet(accepts), !accepts);
    }
    return MPI_Finalize();
}
