// Runs a command, and all that it starts, as on a kernel that tells less about other processes. Needs root.
//
//   old_kernel 5.14 COMMAND...   a pidfd gives no exit status, as on anything before Linux 6.15
//   old_kernel 4.18 COMMAND...   there are no pidfds at all
//   old_kernel no-perf COMMAND...   as 5.14, and perf events are refused, as by a container's filter
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { pidfd_get_info = 0xff0b, request_without_size = 0xffff };

int main(int argc, char** argv) {
    const int no_perf = argc > 1 && strcmp(argv[1], "no-perf") == 0;
    if (argc < 3 || (strcmp(argv[1], "5.14") != 0 && strcmp(argv[1], "4.18") != 0 && !no_perf)) {
        fputs("usage: old_kernel 5.14|4.18|no-perf COMMAND...\n", stderr);
        return 2;
    }
    const unsigned on_pidfd_open = strcmp(argv[1], "4.18") == 0 ? SECCOMP_RET_ERRNO | ENOSYS : SECCOMP_RET_ALLOW;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, no_perf ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, on_pidfd_open),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, request_without_size),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, pidfd_get_info, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) execvp(argv[2], argv + 2);
    perror("old_kernel");
    return 127;
}
