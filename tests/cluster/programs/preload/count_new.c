// Keeps the bytes that a process holds by C++'s `new` in the file $NEW_BYTES.PID, as one 64-bit number.
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void count(int64_t bytes) {
    static int64_t* held;
    if (held == NULL) {
        char path[256];
        snprintf(path, sizeof path, "%s.%d", getenv("NEW_BYTES"), getpid());
        const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (ftruncate(file, sizeof *held) != 0) abort();
        held = mmap(NULL, sizeof *held, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    __atomic_add_fetch(held, bytes, __ATOMIC_RELAXED);
}

// The other forms of `new` and `delete` call these two.
void* counted_new(size_t bytes) __asm__("_Znwm");
void counted_delete(void* block) __asm__("_ZdlPv");

void* counted_new(size_t bytes) {
    void* block = malloc(bytes);
    count((int64_t)malloc_usable_size(block));
    return block;
}

void counted_delete(void* block) {
    count(-(int64_t)malloc_usable_size(block));
    free(block);
}
