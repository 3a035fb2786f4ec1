/* Errors, as libingot reports them. `error` may be NULL everywhere. */
#ifndef IG_VISION_ERRORS_H
#define IG_VISION_ERRORS_H

#include "ingot/types.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        ingot_status outcome_ = (call);                                                            \
        if (outcome_ != INGOT_OK) return outcome_;                                                 \
    } while (0)

#define FAIL(error, status, ...) (ig_vision_set_error(error, status, __VA_ARGS__), (status))
#define INVALID(error, ...) FAIL(error, INGOT_INVALID_ARGUMENT, __VA_ARGS__)
#define UNSUPPORTED(error, ...) FAIL(error, INGOT_UNSUPPORTED, __VA_ARGS__)
#define NO_MEMORY(error) FAIL(error, INGOT_OUT_OF_MEMORY, "out of memory")
#define REQUIRE(error, pointer)                                                                    \
    if (!(pointer)) return INVALID(error, "%s: `%s` is NULL", __func__, #pointer)

/* The arguments may include the error's own message. */
PRINTF_LIKE(3)
void ig_vision_set_error(ingot_error *error, ingot_status status, const char *format, ...);
/* Turns "cause" into "context: cause" unless the status, which it returns, is INGOT_OK. */
ingot_status ig_vision_explain(ingot_status status, const char *context, ingot_error *error);

/* Adds what fits to a terminated string. */
PRINTF_LIKE(3) void ig_vision_append(char *text, size_t room, const char *format, ...);

typedef struct {
    char text[INGOT_MAX_RANK * 22 + 3];
} shape_text;

/* Such as "[?, 3, 640, 640]". */
shape_text ig_vision_shape_text(const ingot_shape *shape);

#endif
