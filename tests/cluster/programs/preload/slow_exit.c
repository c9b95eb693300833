// Makes a process take a second over _exit(), as one that waits for a CPU may.
#include <sys/syscall.h>
#include <unistd.h>

void _exit(int status) {
    sleep(1);
    for (;;) syscall(SYS_exit_group, status);
}
