/* The text of a model file, whichever way an editor saved it. */
#ifndef IG_IMPORT_PLAIN_TEXT_H
#define IG_IMPORT_PLAIN_TEXT_H

#include "base/file.h"

typedef struct {
    const char *data; /* not terminated */
    size_t size;
    char *copy; /* NULL where `data` lies in the file */
} ig_plain_text;

/* Drops a byte-order mark and DOS's end mark. UTF-16 becomes ASCII, with '?' for all else. */
ingot_status ig_plain_text_open(ig_bytes file, ig_plain_text *text, ingot_error *error);
void ig_plain_text_close(ig_plain_text *text);

#endif
