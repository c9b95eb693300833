// The main thread connects and calls pthread_exit. Another thread goes on, and fences once the file "go" exists.
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pmix_proc_t self;
static pthread_t main_thread;

static void* go_on(void* unused) {
    (void)unused;
    pthread_join(main_thread, NULL);
    dprintf(STDOUT_FILENO, "%u: ready\n", self.rank);
    while (access("go", F_OK) != 0) usleep(10000);
    if (PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS || PMIx_Finalize(NULL, 0) != PMIX_SUCCESS) exit(1);
    dprintf(STDOUT_FILENO, "%u: done\n", self.rank);
    exit(0);
}

int main(void) {
    pthread_t other;
    main_thread = pthread_self();
    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS || pthread_create(&other, NULL, go_on, NULL) != 0) return 1;
    pthread_exit(NULL);
}
