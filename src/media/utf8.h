#ifndef IG_MEDIA_UTF8_H
#define IG_MEDIA_UTF8_H

#include "base/text.h"

#define IG_NOT_UTF8 UINT32_MAX

/* Steps over one character; or over one byte, and returns IG_NOT_UTF8. Needs *at < end. */
uint32_t ig_utf8_next(const char **at, const char *end);
void ig_utf8_append(ig_text *text, uint32_t character);

#endif
