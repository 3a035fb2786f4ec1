#include "base/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* An entry's bytes are followed by their digest. */
static bool entry_path(const char *folder, const char *kind, ig_digest key, char path[PATH_MAX])
{
    return folder && *folder &&
           snprintf(path, PATH_MAX, "%s/%s/%016" PRIx64 "%016" PRIx64, folder, kind, key.high,
                    key.low) < PATH_MAX;
}

ig_blob *ig_cache_read(const char *folder, const char *kind, ig_digest key, size_t *size)
{
    char path[PATH_MAX];
    ig_blob *blob;
    if (!entry_path(folder, kind, key, path) || ig_blob_map(path, &blob, NULL) != INGOT_OK)
        return NULL;
    ig_digest stored;
    if (blob->size >= sizeof stored) {
        *size = blob->size - sizeof stored;
        memcpy(&stored, blob->data + *size, sizeof stored);
        if (ig_digest_equal(stored, ig_digest_of_range(blob, 0, *size))) return blob;
    }
    ig_blob_release(blob);
    return NULL;
}

bool ig_cache_write(const char *folder, const char *kind, ig_digest key, ig_bytes entry)
{
    char path[PATH_MAX];
    if (!entry_path(folder, kind, key, path)) return false;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    if (ig_make_folder(path, NULL) != INGOT_OK) return false;
    *slash = '/';
    ig_digest digest = ig_digest_of(entry.data, entry.size);
    ig_bytes pieces[] = {entry, {&digest, sizeof digest}};
    return ig_file_write(path, pieces, IG_COUNT(pieces), false, NULL) == INGOT_OK;
}
