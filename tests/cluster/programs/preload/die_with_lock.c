// Kills its process as it is about to release a mutex that processes share, once the file "die" exists.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { glibc_shared_bit = 128 };

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
    if ((mutex->__data.__kind & glibc_shared_bit) && access("die", F_OK) == 0) raise(SIGKILL);
    int (*libcs)(pthread_mutex_t*) = NULL;
    *(void**)&libcs = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    return libcs(mutex);
}
