// What MPI_Comm_split_type says of where the ranks are.
#pragma once

#include <mpi.h>
#include <stdio.h>

// The ranks of `all` that share this kind of hardware with us, as a JSON member.
static inline void print_sharers(MPI_Comm all, int rank, const char* name, int split_type) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split_type(all, split_type, 0, MPI_INFO_NULL, &comm);
    int ranks[1024];
    int count = 0;
    if (comm != MPI_COMM_NULL) {
        MPI_Comm_size(comm, &count);
        MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, comm);
        MPI_Comm_free(&comm);
    }
    printf(", \"%s\": [", name);
    for (int i = 0; i < count; i++) printf("%s%d", i ? ", " : "", ranks[i]);
    printf("]");
}
