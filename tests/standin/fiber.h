/* Fibers. Unlike swapcontext, a switch makes no system call. */
#ifndef STANDIN_FIBER_H
#define STANDIN_FIBER_H

typedef struct {
    void *stack_pointer;
} fiber;

/* `stack_end` is aligned to 16 bytes. `body` must not return. */
fiber fiber_create(void *stack_end, void (*body)(void));
void fiber_switch(fiber *from, const fiber *to);

#endif
