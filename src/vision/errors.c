#include "errors.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ig_vision_set_error(ingot_error *error, ingot_status status, const char *format, ...)
{
    if (!error) return;
    ingot_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

ingot_status ig_vision_explain(ingot_status status, const char *context, ingot_error *error)
{
    if (status != INGOT_OK && error)
        ig_vision_set_error(error, status, "%s: %s", context, error->message);
    return status;
}

void ig_vision_append(char *text, size_t room, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
}

shape_text ig_vision_shape_text(const ingot_shape *shape)
{
    shape_text out = {"["};
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *comma = axis ? ", " : "";
        if (shape->dims[axis] == INGOT_DYNAMIC)
            ig_vision_append(out.text, sizeof out.text, "%s?", comma);
        else
            ig_vision_append(out.text, sizeof out.text, "%s%" PRId64, comma, shape->dims[axis]);
    }
    ig_vision_append(out.text, sizeof out.text, "]");
    return out;
}
