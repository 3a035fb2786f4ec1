#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_at(ingot_error *error, size_t start, const char *format, va_list args)
{
    size_t room = sizeof error->message - start;
    int length = vsnprintf(error->message + start, room, format, args);
    if (length < 0 || (size_t)length < room) return;
    size_t cut = sizeof error->message - sizeof "...";
    while (cut > 0 && (error->message[cut] & 0xC0) == 0x80) cut--; /* keep UTF-8 whole */
    memcpy(error->message + cut, "...", sizeof "...");
}

void ig_error_set(ingot_error *error, ingot_status status, const char *format, ...)
{
    if (!error) return;
    error->status = status;
    va_list args;
    va_start(args, format);
    write_at(error, 0, format, args);
    va_end(args);
}

void ig_error_prefix(ingot_error *error, const char *format, ...)
{
    if (!error) return;
    ingot_error cause = *error;
    va_list args;
    va_start(args, format);
    write_at(error, 0, format, args);
    va_end(args);
    ig_error_append(error, ": %s", cause.message);
}

void ig_error_append(ingot_error *error, const char *format, ...)
{
    if (!error) return;
    va_list args;
    va_start(args, format);
    write_at(error, strlen(error->message), format, args);
    va_end(args);
}
