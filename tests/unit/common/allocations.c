#include "unit/common/allocations.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

atomic_long allocations, failing = -1;

static bool fails(void)
{
    return allocations++ == failing;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's
#define WRAP(result, name, failure, parameters, arguments)                                         \
    result __real_##name parameters, __wrap_##name parameters;                                     \
    result __wrap_##name parameters                                                                \
    {                                                                                              \
        return fails() ? failure : __real_##name arguments;                                        \
    }
typedef void *pointer;
WRAP(pointer, malloc, NULL, (size_t size), (size))
WRAP(pointer, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(pointer, realloc, NULL, (pointer old, size_t size), (old, size))
WRAP(int, posix_memalign, ENOMEM, (pointer * out, size_t alignment, size_t size),
     (out, alignment, size))
// NOLINTEND(bugprone-reserved-identifier)
