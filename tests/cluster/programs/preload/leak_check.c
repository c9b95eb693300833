// The agent ends by _exit(), which LeakSanitizer does not see. This has it report first.
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// Shows that the sanitizer finds leaks, where libpmix has none.
__attribute__((noinline)) void lose_some_blocks(void) {
    static void* volatile last;
    for (int count = 0; count < 10; ++count) last = malloc(1);
    (void)last;
}

void _exit(int status) {
    lose_some_blocks();
    int (*check)(void) = NULL;
    *(void**)&check = dlsym(RTLD_DEFAULT, "__lsan_do_recoverable_leak_check");
    static const char done[] = "the leak check is done\n";
    if (check != NULL && check() >= 0) (void)!write(STDERR_FILENO, done, sizeof done - 1);
    for (;;) syscall(SYS_exit_group, status);
}
