// A task that never speaks PMIx, and is hard to sample. It prints "ready" and then, by its rank:
//   0  sleeps in a function whose name would drive a terminal
//   1  stops itself
//   2  waits uninterruptibly, as the parent of a vfork() does
//   3  has a child that traces it
//   4  is nearly always in an uninterruptible sleep, but each one is short
// All end once the file "go" exists, and print "done".
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

static int await_go(void* unused) {
    (void)unused;
    dprintf(STDOUT_FILENO, "ready\n");
    while (access("go", F_OK) != 0) usleep(10000);
    return 0;
}

static int nap(void* unused) {
    (void)unused;
    return usleep(5000);
}

int hostile(void) __asm__("\"evil\033[2J\"");
__attribute__((noinline)) int hostile(void) {
    return await_go(NULL) + 1;
}

int main(void) {
    static char stack[1 << 16];
    const char* rank = getenv("SLURM_PROCID");
    const pid_t self = getpid();
    switch (rank == NULL ? '0' : *rank) {
        case '1':
            dprintf(STDOUT_FILENO, "ready\n");
            raise(SIGSTOP);
            break;
        case '2':
            clone(await_go, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
            break;
        case '3':
            if (fork() == 0) _exit(ptrace(PTRACE_SEIZE, self, NULL, NULL) != 0 || await_go(NULL));
            while (access("go", F_OK) != 0) usleep(10000);
            break;
        case '4':
            dprintf(STDOUT_FILENO, "ready\n");
            while (access("go", F_OK) != 0)
                clone(nap, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_THREAD | CLONE_SIGHAND, NULL);
            break;
        default:
            hostile();
    }
    puts("done");
    return 0;
}
