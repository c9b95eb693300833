// mpi_sessions COUNT: opens and closes so many sessions in turn, and prints "rank R of SIZE" in each. Rank 0 then works
// on for 3 s. It needs MPI 4.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if MPI_VERSION >= 4
int main(int argc, char** argv) {
    const int one = 1;
    int rank = -1;
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; --left) {
        MPI_Session session = MPI_SESSION_NULL;
        MPI_Group group = MPI_GROUP_NULL;
        MPI_Comm all = MPI_COMM_NULL;
        int size = 0;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
        MPI_Comm_rank(all, &rank);
        MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, all);
        dprintf(STDOUT_FILENO, "rank %d of %d\n", rank, size);
        MPI_Comm_free(&all);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
    if (rank == 0) sleep(3);
    return 0;
}
#endif
