#include "standin/fiber.h"

#include <string.h>

/* A switch saves the registers that a callee must keep, and the address to go on at, on the stack
 * that it leaves. A new fiber's stack holds such a frame. */
#define SWITCH(instructions)                                                                       \
    __asm__(".pushsection .text\n.balign 16\n.globl fiber_switch\n.hidden fiber_switch\n"          \
            "fiber_switch:\n" instructions ".popsection")

#if defined(__x86_64__)
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
SWITCH("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
       "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
       "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
#define PAIRS(op)                                                                                  \
    op " x29, x30, [sp]\n" op " x19, x20, [sp, 16]\n" op " x21, x22, [sp, 32]\n" op                \
       " x23, x24, [sp, 48]\n" op " x25, x26, [sp, 64]\n" op " x27, x28, [sp, 80]\n" op            \
       " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n" op            \
       " d14, d15, [sp, 144]\n"
SWITCH(
    "sub sp, sp, 160\n" PAIRS("stp") "mov x2, sp\nstr x2, [x0]\nldr x2, [x1]\nmov sp, x2\n" PAIRS(
        "ldp") "add sp, sp, 160\nret\n");
#else
#error "the CUDA stand-in needs x86-64 or AArch64"
#endif

fiber fiber_create(void *stack_end, void (*body)(void))
{
    void **frame = (void **)stack_end - FRAME_WORDS;
    memset(frame, 0, FRAME_WORDS * sizeof *frame);
    frame[RETURN_WORD] = (void *)body;
    return (fiber){frame};
}
