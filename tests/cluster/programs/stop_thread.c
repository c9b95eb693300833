// stop_thread TID: holds one thread of another process still until that process ends. It prints "stopped".
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
    const pid_t thread = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 || ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0) return 1;
    while (waitpid(thread, NULL, __WALL) == thread) dprintf(STDOUT_FILENO, "stopped\n");
    return 0;
}
