/* Shared bytes, on the heap or mapped from a file. Counting references is thread-safe. */
#ifndef IG_BASE_BLOB_H
#define IG_BASE_BLOB_H

#include "base/error.h"

#include <stdatomic.h>

#define IG_BLOB_ALIGNMENT 64

typedef struct {
    uint8_t *data; /* aligned to IG_BLOB_ALIGNMENT; read-only if mapped */
    size_t size;
    bool mapped;
    atomic_int references;
} ig_blob;

/* Zeroed. NULL when memory runs out. */
ig_blob *ig_blob_create(size_t size);
ig_blob *ig_blob_copy(const void *bytes, size_t size);
/* A small file is copied. The error names the path. */
ingot_status ig_blob_map(const char *path, ig_blob **out, ingot_error *error);
/* Gives back the memory of a mapped range, which is read from the file again when next used. */
void ig_blob_evict(const ig_blob *blob, size_t offset, size_t size);
/* Both accept NULL. */
ig_blob *ig_blob_retain(ig_blob *blob);
void ig_blob_release(ig_blob *blob);

#endif
