// The clients of libpmix 4's shared store hold a mutex in its files while they read. If one is killed then, the server
// would wait for that mutex for ever. So the agent stands in for two of libc's calls: every mutex that processes share
// is made robust, and one whose owner has died is taken over. Clients only read, so they leave nothing half done.
//
// Only the agent's program links this file, since the sanitizers have stand-ins of their own.
#define _GNU_SOURCE 1  // for RTLD_NEXT
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

__attribute__((visibility("default"))) int pthread_mutexattr_setpshared(pthread_mutexattr_t* attr, int pshared) {
    int (*libcs)(pthread_mutexattr_t*, int) = NULL;
    *(void**)&libcs = dlsym(RTLD_NEXT, "pthread_mutexattr_setpshared");
    if (pshared == PTHREAD_PROCESS_SHARED) pthread_mutexattr_setrobust(attr, PTHREAD_MUTEX_ROBUST);
    return libcs(attr, pshared);
}

__attribute__((visibility("default"))) int pthread_mutex_lock(pthread_mutex_t* mutex) {
    // The first call comes before there is a second thread.
    static int (*libcs)(pthread_mutex_t*);
    if (libcs == NULL) *(void**)&libcs = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    const int outcome = libcs(mutex);
    return outcome == EOWNERDEAD ? pthread_mutex_consistent(mutex) : outcome;
}
