/* What the model says of itself, and what the caller is told. */
#include "state.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#define FORMAT_INTO(line, format)                                                                  \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(line, sizeof line, format, arguments);                                               \
    va_end(arguments)

void ig_vision_assume(ingot_vision *vision, const char *format, ...)
{
    char line[512];
    FORMAT_INTO(line, format);
    ig_vision_append(vision->assumptions, sizeof vision->assumptions, "%s%s",
                     *vision->assumptions ? "\n" : "", line);
}

void ig_vision_warn(const ingot_vision *vision, const char *format, ...)
{
    char line[512];
    FORMAT_INTO(line, format);
    if (vision->log) vision->log(vision->log_user, INGOT_LOG_WARNING, line);
}

const char *ig_vision_metadata(const ingot_engine *engine, const char *key)
{
    const char *each, *value;
    for (size_t i = 0; ingot_engine_metadata(engine, i, &each, &value); i++)
        if (strcasecmp(each, key) == 0) return value;
    return "";
}

bool ig_vision_metadata_is(const ingot_engine *engine, const char *key, const char *value)
{
    return strcasecmp(ig_vision_metadata(engine, key), value) == 0;
}
