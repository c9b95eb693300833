// Sleeps in functions that have frame pointers, and whose variables hold the frame records of earlier calls.
// flags: -O0
#include <alloca.h>
#include <stdio.h>
#include <unistd.h>

static int earlier(int depth) {
    return depth == 0 ? 0 : earlier(depth - 1) + 1;
}

static void fixed_frame(void) {
    char untouched[4096];
    for (;;) pause();
    (void)untouched;
}

static void growing_frame(int bytes) {
    const char* untouched = alloca(bytes);
    while (untouched != NULL) pause();
}

static void caller(int argc) {
    earlier(100);
    argc > 1 ? growing_frame(4096) : fixed_frame();
}

int main(int argc, char** argv) {
    (void)argv;
    dprintf(STDOUT_FILENO, "ready\n");
    caller(argc);
    return 0;
}
