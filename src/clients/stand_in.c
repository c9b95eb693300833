// pmix-custom-stand-in: joins a connect in the name of another step; see pmix/workarounds/stand_in.h.
//
// Standard input is a file with the participants. A byte on standard output says that the server has the request.
// With the argument `fetch`, the server is first made to fetch the values of the participants from that step.
#include <pmix.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// libpmix 7's client asks this before it sends a connect. Where the participants are listed by rank, as after a spawn
// from MPI_COMM_SELF, the stand-in is not among them.
__attribute__((visibility("default"))) bool pmix_client_proc_is_included(const pmix_proc_t* procs, size_t count) {
    (void)procs;
    (void)count;
    return true;
}

static void connected(pmix_status_t status, void* done) {
    (void)status;
    sem_post(done);
}

// The server takes a client's requests in order, so any answer shows that it has the earlier ones.
static void await_server(void) {
    char key[] = "pmix_custom.ping";
    char* keys[] = {key, NULL};
    pmix_query_t query = {keys, NULL, 0};
    pmix_info_t* answers = NULL;
    size_t count = 0;
    PMIx_Query_info(&query, 1, &answers, &count);
}

// The gets that are open. libpmix's thread answers them.
static struct {
    sem_t answers;
    _Atomic bool has_timed_out;
} fetch;

enum { most_open_gets = 256 };

static void got(pmix_status_t status, pmix_value_t* value, void* context) {
    (void)value;
    (void)context;
    if (status == PMIX_ERR_TIMEOUT) fetch.has_timed_out = true;
    sem_post(&fetch.answers);
}

// The server fetches all of a rank's values for a key that it lacks. No get waits for a key that looks like Open MPI's,
// so only a rank that has never committed can use the time limit up, and the rest of its step is then left alone.
static void fetch_values(const pmix_proc_t* self, const pmix_proc_t* participants, size_t count) {
    static pmix_info_t limit = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 20}};
    static pmix_proc_t asked[most_open_gets];
    size_t open = 0;
    sem_init(&fetch.answers, 0, 0);
    for (const pmix_proc_t* one = participants; one < participants + count; ++one) {
        if (strncmp(one->nspace, self->nspace, PMIX_MAX_NSLEN) != 0) continue;
        // The stand-in's own rank is the size of its step.
        const bool is_all = one->rank == PMIX_RANK_WILDCARD;
        const pmix_rank_t end = is_all ? self->rank : one->rank + 1;
        for (pmix_rank_t rank = is_all ? 0 : one->rank; rank < end && !fetch.has_timed_out; ++rank) {
            asked[open] = *self;
            asked[open].rank = rank;
            if (PMIx_Get_nb(&asked[open], "btl.absent", &limit, 1, got, NULL) == PMIX_SUCCESS) ++open;
            if (open < most_open_gets) continue;
            for (; open > 0; --open) sem_wait(&fetch.answers);
        }
    }
    for (; open > 0; --open) sem_wait(&fetch.answers);
}

int main(int argc, char** argv) {
    struct stat list;
    if (fstat(STDIN_FILENO, &list) != 0) return 1;
    const size_t bytes = (size_t)list.st_size;
    const pmix_proc_t* participants = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    pmix_proc_t self;
    if (participants == MAP_FAILED || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;

    if (argc > 1 && strcmp(argv[1], "fetch") == 0) fetch_values(&self, participants, bytes / sizeof self);

    sem_t done;
    sem_init(&done, 0, 0);
    if (PMIx_Connect_nb(participants, bytes / sizeof self, NULL, 0, connected, &done) != PMIX_SUCCESS) return 1;
    await_server();
    if (write(STDOUT_FILENO, "", 1) != 1) return 1;
    sem_wait(&done);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
