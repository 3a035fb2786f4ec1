/* Errors that gain context as they rise. `error` may be NULL everywhere. */
#ifndef IG_BASE_ERROR_H
#define IG_BASE_ERROR_H

#include "ingot/types.h"

#define IG_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define IG_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define IG_TRY(call)                                                                               \
    do {                                                                                           \
        ingot_status tried_ = (call);                                                              \
        if (tried_ != INGOT_OK) return tried_;                                                     \
    } while (0)

/* Sets the error and yields `status`; a macro, so that analysers see that it is not INGOT_OK. */
#define IG_FAIL(error, status, ...) (ig_error_set(error, status, __VA_ARGS__), (status))
#define IG_NO_MEMORY(error) IG_FAIL(error, INGOT_OUT_OF_MEMORY, "out of memory")

IG_PRINTF(3) void ig_error_set(ingot_error *error, ingot_status status, const char *format, ...);
/* Turns "cause" into "prefix: cause". */
IG_PRINTF(2) void ig_error_prefix(ingot_error *error, const char *format, ...);
IG_PRINTF(2) void ig_error_append(ingot_error *error, const char *format, ...);

#endif
