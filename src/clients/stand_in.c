// pmix-custom-stand-in: joins a connect in the name of another step; see pmix/workarounds/stand_in.h.
//
// Standard input is a file with the participants. The program writes a byte once the server has its request.
#include <pmix.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

int main(void) {
    struct stat list;
    if (fstat(STDIN_FILENO, &list) != 0) return 1;
    const size_t bytes = (size_t)list.st_size;
    const pmix_proc_t* participants = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    pmix_proc_t self;
    if (participants == MAP_FAILED || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;

    sem_t done;
    sem_init(&done, 0, 0);
    if (PMIx_Connect_nb(participants, bytes / sizeof self, NULL, 0, connected, &done) != PMIX_SUCCESS) return 1;
    await_server();
    if (write(STDOUT_FILENO, "", 1) != 1) return 1;
    sem_wait(&done);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
