/* The linker sends the library's allocations here, to be counted and to fail in turn. */
#ifndef UNIT_COMMON_ALLOCATIONS_H
#define UNIT_COMMON_ALLOCATIONS_H

#include <stdatomic.h>

/* The allocation whose count is `failing` fails; -1 is none. */
extern atomic_long allocations, failing;

#endif
