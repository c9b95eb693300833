// pmix_impostor UID: a client that tells the server that it is user and group UID, as libpmix lets any client do.
// Prints "admitted" and the job's size, or "refused".
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned claimed_id;

// These take the place of libc's, for libpmix too.
uid_t geteuid(void) {
    return claimed_id;
}

gid_t getegid(void) {
    return claimed_id;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    claimed_id = strtoul(argv[1], NULL, 10);
    pmix_proc_t job;
    if (PMIx_Init(&job, NULL, 0) != PMIX_SUCCESS) {
        puts("refused");
        return 0;
    }
    job.rank = PMIX_RANK_WILDCARD;
    pmix_value_t* size = NULL;
    printf("admitted %u\n", PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &size) == PMIX_SUCCESS ? size->data.uint32 : 0);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
