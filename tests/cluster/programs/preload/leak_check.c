// The agent ends by _exit(), which LeakSanitizer does not see. This has it report first.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

void _exit(int status) {
    int (*check)(void) = NULL;
    *(void**)&check = dlsym(RTLD_DEFAULT, "__lsan_do_recoverable_leak_check");
    static const char done[] = "the leak check is done\n";
    if (check != NULL && check() >= 0) (void)!write(STDERR_FILENO, done, sizeof done - 1);
    for (;;) syscall(SYS_exit_group, status);
}
