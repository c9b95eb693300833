// Spins at a place that a busy program passes in an instant, and where the unwind tables have unusual rules.
// flags: -O0
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SPINS_AFTER(name, code)                                                               \
    void name(void);                                                                          \
    __asm__(".text; .p2align 4; .type " #name ", @function; " #name ": .cfi_startproc; " code \
            "; jmp .; .cfi_endproc; .size " #name ", . - " #name)

// As in a linker's stub for a call into a library, the rule reads the program counter: rsp + 8 + (rip & 0).
SPINS_AFTER(in_stub, ".cfi_escape 0x0f, 7, 0x77, 8, 0x80, 0, 0x30, 0x1a, 0x22");

// The frame pointer has been popped, and its slot reused. The rule still points at the slot.
SPINS_AFTER(in_epilogue, "push %rbp; .cfi_offset %rbp, -16; pop %rbp; movq $0, -8(%rsp)");

// As at the start of a function with wide vectors on its stack.
SPINS_AFTER(in_realignment, "lea 8(%rsp), %r10; .cfi_def_cfa %r10, 0; and $-64, %rsp");

static void caller(const char* place) {
    if (strcmp(place, "in_stub") == 0) in_stub();
    if (strcmp(place, "in_epilogue") == 0) in_epilogue();
    if (strcmp(place, "in_realignment") == 0) in_realignment();
}

int main(int argc, char** argv) {
    dprintf(STDOUT_FILENO, "ready\n");
    if (argc > 1) caller(argv[1]);
    return 1;
}
