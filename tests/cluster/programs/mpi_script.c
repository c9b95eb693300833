// An MPI program that follows a script (see script.h), with the verbs init, barrier, abort=CODE and finalize.
// `hello` inits, prints "rank R of SIZE" after a collective, and finalizes. `ring` makes a graph communicator that MPI
// may reorder, and uses it. `size` prints "RANK: rank R of SIZE".
#include <mpi.h>

#include "script.h"

static void hello(void) {
    const int one = 1;
    int rank = -1;
    int size = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    // In one write, though MPICH has turned buffering off.
    dprintf(STDOUT_FILENO, "rank %d of %d\n", rank, size);
    MPI_Finalize();
}

static void ring(void) {
    const int one = 1;
    int rank = -1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int next = (rank + 1) % size;
    MPI_Comm graph = MPI_COMM_NULL;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 1, &graph);
    MPI_Barrier(graph);
}

static bool mpi_verb(const struct action* action) {
    if (is(action, "init")) {
        MPI_Init(NULL, NULL);
    } else if (is(action, "hello")) {
        hello();
    } else if (is(action, "size")) {
        int rank = -1;
        int size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        dprintf(STDOUT_FILENO, "%u: rank %d of %d\n", action->rank, rank, size);
    } else if (is(action, "ring")) {
        ring();
    } else if (is(action, "barrier")) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (is(action, "abort")) {
        MPI_Abort(MPI_COMM_WORLD, (int)number(action->arguments[0]));
    } else if (is(action, "finalize")) {
        MPI_Finalize();
    } else {
        return false;
    }
    return true;
}

int main(int argc, char** argv) {
    return run_script(argc, argv, mpi_verb);
}
