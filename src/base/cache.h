/* A folder of entries that can be made again. A damaged or unwritable cache only costs time. */
#ifndef IG_BASE_CACHE_H
#define IG_BASE_CACHE_H

#include "base/file.h"
#include "base/hash.h"

/* `folder` may be NULL or "" for no cache; `kind` names a folder within it.
 * The entry is the first `*size` bytes of the blob. NULL if it is absent or damaged. */
ig_blob *ig_cache_read(const char *folder, const char *kind, ig_digest key, size_t *size);
bool ig_cache_write(const char *folder, const char *kind, ig_digest key, ig_bytes entry);

#endif
