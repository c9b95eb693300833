// An MPI program that follows a script (see script.h), with the verbs init, barrier, abort=CODE and finalize.
#include <mpi.h>

#include "script.h"

static bool mpi_verb(const struct action* action) {
    if (is(action, "init")) {
        MPI_Init(NULL, NULL);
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
