// Linked into every MPICH program of the tests, so that it can finalize across nodes.
//
// Under any launcher, MPICH's MPI_Finalize has UCX close every connection and then blocks in a PMI barrier. Over TCP, a
// close waits for the peer's acknowledgement, which a peer that is already in the barrier never sends. So this skips
// the close, and leaves the connections to the clean-up that follows the barrier.
#include <stddef.h>

void* ucp_disconnect_nb(void* endpoint) {
    (void)endpoint;
    return NULL;
}
