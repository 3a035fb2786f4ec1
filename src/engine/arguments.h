/* Checks on what callers of the public API pass. */
#ifndef IG_ENGINE_ARGUMENTS_H
#define IG_ENGINE_ARGUMENTS_H

#include "base/error.h"

#define IG_REQUIRE(error, pointer)                                                                 \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer); \
    } while (0)

static inline ingot_status ig_check_index(const char *role, size_t index, size_t count,
                                          ingot_error *error)
{
    if (index < count) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "there is no %s %zu: the engine has %zu", role,
                   index, count);
}

#endif
