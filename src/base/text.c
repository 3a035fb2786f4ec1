#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(ig_text *text, size_t more)
{
    if (more > SIZE_MAX / 4 - text->size) text->failed = true;
    if (text->failed) return false;
    if (text->size + more < text->capacity) return true;
    size_t capacity = 2 * (text->size + more) + 64;
    char *grown = realloc(text->data, capacity);
    if (!grown) {
        text->failed = true;
        return false;
    }
    text->data = grown;
    text->capacity = capacity;
    return true;
}

void ig_text_append(ig_text *text, const void *bytes, size_t size)
{
    if (!reserve(text, size)) return;
    if (size) memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void ig_text_printf(ig_text *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0) text->failed = true;
    if (!reserve(text, (size_t)length)) return;
    va_start(args, format);
    vsnprintf(text->data + text->size, (size_t)length + 1, format, args);
    va_end(args);
    text->size += (size_t)length;
}

const char *ig_text_string(const ig_text *text)
{
    return text->data ? text->data : "";
}

void ig_text_free(ig_text *text)
{
    free(text->data);
    *text = (ig_text){0};
}
