// mpich_spawn HOST: starts two copies of itself there. Each prints its arguments, and a number from the parent.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm family = MPI_COMM_NULL;
    MPI_Comm_get_parent(&family);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (family == MPI_COMM_NULL) {
        char* arguments[] = {"two words; $HOME", NULL};
        MPI_Info hints = MPI_INFO_NULL;
        MPI_Info_create(&hints);
        MPI_Info_set(hints, "host", argv[1]);
        MPI_Comm_spawn(argv[0], arguments, 2, hints, 0, MPI_COMM_WORLD, &family, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&hints);
        int number = 42;
        MPI_Bcast(&number, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, family);
    } else {
        int number = 0;
        MPI_Bcast(&number, 1, MPI_INT, 0, family);
        char host[256] = "";
        gethostname(host, sizeof host - 1);
        char line[512];
        const int length = snprintf(line, sizeof line, "child %d on %s: %s, %d\n", rank, host, argv[1], number);
        if (write(STDOUT_FILENO, line, length) != length) return 1;
    }
    // MPICH would let the parents go while a child is still connecting to them.
    MPI_Barrier(family);
    MPI_Comm_disconnect(&family);
    MPI_Finalize();
    return 0;
}
