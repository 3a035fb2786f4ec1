/* Files that appear whole or not at all: written under a temporary name, then renamed. */
#ifndef IG_BASE_FILE_H
#define IG_BASE_FILE_H

#include "base/error.h"

#include <limits.h>

typedef struct {
    const void *data; /* NULL for zeroes */
    size_t size;
} ig_bytes;

/* `durable` also waits for the disk, which a checksummed cache entry does not need. */
ingot_status ig_file_write(const char *path, const ig_bytes *pieces, size_t count, bool durable,
                           ingot_error *error);
/* A new, empty file in the folder of `path`, to be renamed to it. -1 and errno on failure. */
int ig_file_open_temporary(const char *path, char name[PATH_MAX]);
/* With its parents; one that exists is fine. */
ingot_status ig_make_folder(const char *path, ingot_error *error);

#endif
