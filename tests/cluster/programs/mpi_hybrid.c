// mpi_hybrid healthy|thread|region: four OpenMP threads compute for ever, or a thread other than the main one deadlocks
// in MPI as in mpi_deadlock.c. That is a thread of its own, or one of a parallel region.
// flags: -fopenmp
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

int omp_get_thread_num(void);

static int rank;
static volatile double sum = 1;

__attribute__((noinline)) static void* exchange_halo(void* unused) {
    int value = 0;
    if (rank == 2) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return unused;
}

__attribute__((noinline)) static void relax(void) {
    while (sum > 0) sum = sum * 0.5 + 1;
}

int main(int argc, char** argv) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dprintf(1, "ready\n");
    const char* mode = argv[argc - 1];
    if (strcmp(mode, "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, exchange_halo, NULL);
        pthread_join(thread, NULL);
    }
#pragma omp parallel num_threads(4)
    if (strcmp(mode, "healthy") == 0) {
        relax();
    } else if (omp_get_thread_num() == 1) {
        exchange_halo(NULL);
    }
    return MPI_Finalize();
}
