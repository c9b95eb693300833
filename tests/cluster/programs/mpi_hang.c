// Hangs, or only seems to. The last rank is odd, and the others go straight to reducing for ever. Each prints "ready".
//
//   collective  it calls another collective      solver    all reduce for ever, and do nothing else
//   tag         it receives with the wrong tag   compute   it computes for ever
//   stop        it stops itself                  log FILE  it writes to FILE for ever
//   write FILE  it writes to FILE once           transfer  it receives 1 GiB from rank 0
//   abort       it calls MPI_Abort               stranger  it sends to a rank that does not exist
//
// After "thread", a second thread does all that.
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { gibibyte = 1 << 30 };

static char** arguments;

static bool is(const char* way) {
    return strcmp(arguments[0], way) == 0;
}

static void write_blocks(bool for_ever) {
    static const char block[65536];
    const int file = open(arguments[1], O_WRONLY);
    do {
        if (pwrite(file, block, sizeof block, 0) < 0) abort();
    } while (for_ever && sleep(5) == 0);
}

__attribute__((noinline)) static void be_odd(int size) {
    int value = 0;
    if (is("collective")) MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (is("tag")) MPI_Recv(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // the receive
    if (is("stop")) raise(SIGSTOP);
    if (is("write") || is("log")) write_blocks(is("log"));
    if (is("transfer")) MPI_Recv(malloc(gibibyte), gibibyte, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 3);                              // the abort
    if (is("stranger")) MPI_Send(&value, 1, MPI_INT, size, 0, MPI_COMM_WORLD);  // the send
    for (volatile bool computes = is("compute"); computes;) continue;
}

static void* run(void* unused) {
    int rank = 0;
    int size = 0;
    int sum = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &sum);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    dprintf(STDOUT_FILENO, "ready\n");
    if (rank == 0 && is("tag")) MPI_Send(&sum, 1, MPI_INT, size - 1, 1, MPI_COMM_WORLD);
    if (rank == 0 && is("transfer")) MPI_Send(calloc(gibibyte, 1), gibibyte, MPI_BYTE, size - 1, 0, MPI_COMM_WORLD);
    if (rank == size - 1) be_odd(size);  // the call
    for (;;) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    arguments = argv + 1;
    if (!is("thread")) return run(NULL) != NULL;
    ++arguments;
    pthread_t thread;
    return pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL);
}
