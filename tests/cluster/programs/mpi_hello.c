// Communicates across the whole job, and prints what each rank saw as a line of JSON. "tag" is the first argument.
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "mpi_sharers.h"

static int world_attribute(int key) {
    int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, (void*)&value, &found);
    return found ? *value : -1;
}

static void print_cpus(void) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    printf(", \"cpus\": [");
    for (int cpu = 0, printed = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) printf("%s%d", printed++ ? ", " : "", cpu);
    }
    printf("]");
}

int main(int argc, char** argv) {
    static char whole_line[1U << 16U];
    MPI_Init(&argc, &argv);
    setvbuf(stdout, whole_line, _IOFBF, sizeof whole_line);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int sum = 0;
    int left = -1;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    printf("{\"rank\": %d, \"size\": %d, \"sum\": %d, \"left\": %d, \"host\": \"%s\"", rank, size, sum, left, host);
    printf(", \"appnum\": %d, \"universe\": %d, \"tag\": \"%s\"", world_attribute(MPI_APPNUM),
           world_attribute(MPI_UNIVERSE_SIZE), argc > 1 ? argv[1] : "");
    print_cpus();
    print_sharers(MPI_COMM_WORLD, rank, "node", MPI_COMM_TYPE_SHARED);
#ifdef OPEN_MPI
    print_sharers(MPI_COMM_WORLD, rank, "socket", OMPI_COMM_TYPE_SOCKET);
    print_sharers(MPI_COMM_WORLD, rank, "core", OMPI_COMM_TYPE_CORE);
    print_sharers(MPI_COMM_WORLD, rank, "hwthread", OMPI_COMM_TYPE_HWTHREAD);
#endif
    puts("}");
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
