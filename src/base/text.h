/* A growing string or run of bytes that remembers running out of memory. Start from zeroes. */
#ifndef IG_BASE_TEXT_H
#define IG_BASE_TEXT_H

#include "base/error.h"

typedef struct {
    char *data; /* terminated; NULL while empty */
    size_t size, capacity;
    bool failed;
} ig_text;

void ig_text_append(ig_text *text, const void *bytes, size_t size);
IG_PRINTF(2) void ig_text_printf(ig_text *text, const char *format, ...);
/* Never NULL. */
const char *ig_text_string(const ig_text *text);
void ig_text_free(ig_text *text);

#endif
