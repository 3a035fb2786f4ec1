/* The file is a header, the timings in order of their keys, and the digest of both. */
#include "engine/timing_cache.h"

#include "base/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CACHE_KIND "timings"

typedef struct {
    char magic[12];
    uint32_t version;
} header;

static const header own_header = {"IngotTiming", 1};

static int by_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(ig_digest));
}

static ig_timing *find_in(ig_timings timings, ig_digest key)
{
    return timings.count ? bsearch(&key, timings.at, timings.count, sizeof *timings.at, by_key)
                         : NULL;
}

static ingot_status decode(const ig_blob *file, ig_arena *arena, ig_timings *out,
                           ingot_error *error)
{
    header found = {{0}, 0};
    ig_digest digest;
    if (file->size >= sizeof found) memcpy(&found, file->data, sizeof found);
    if (memcmp(found.magic, own_header.magic, sizeof found.magic) != 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "it is not one of Ingot's; name another file");
    if (found.version > own_header.version)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "a later version of Ingot wrote it; name another file");
    size_t end = file->size - sizeof digest;
    memcpy(&digest, file->data + end, sizeof digest);
    if (end < sizeof found || (end - sizeof found) % sizeof *out->at ||
        !ig_digest_equal(digest, ig_digest_of(file->data, end)))
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "it is damaged; delete it, and a build makes a new one");
    size_t count = (end - sizeof found) / sizeof *out->at;
    out->at = ig_arena_copy(arena, file->data + sizeof found, count, sizeof *out->at);
    if (!out->at) return IG_NO_MEMORY(error);
    out->count = count;
    return INGOT_OK;
}

static ingot_status read_file(ig_timing_cache *cache, ingot_error *error)
{
    struct stat facts;
    cache->stored = (ig_timings){0};
    if (stat(cache->path, &facts) == 0 ? S_ISREG(facts.st_mode) && facts.st_size == 0
                                       : errno == ENOENT)
        return INGOT_OK;
    ig_blob *file;
    IG_TRY(ig_blob_map(cache->path, &file, error));
    ingot_status status = decode(file, &cache->arena, &cache->stored, error);
    ig_blob_release(file);
    if (status != INGOT_OK) ig_error_prefix(error, "cannot use the timing cache '%s'", cache->path);
    return status;
}

/* -1 on failure. */
static int open_folder_of(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

ingot_status ig_timing_cache_open(ig_timing_cache *cache, const ig_device *device,
                                  const ingot_options *options, ingot_error *error)
{
    *cache = (ig_timing_cache){.options = options};
    /* A CPU is timed in a moment, and too noisily for the outcome to be kept unasked. */
    if (device->kind != INGOT_DEVICE_CPU) cache->folder = ig_cache_folder(options, cache->room);
    if (!options->timing_cache || !*options->timing_cache) return INGOT_OK;
    cache->path = options->timing_cache;
    int folder = open_folder_of(cache->path);
    if (folder < 0)
        return IG_FAIL(error, INGOT_IO_ERROR, "cannot open the folder of the timing cache '%s': %s",
                       cache->path, strerror(errno));
    close(folder);
    return read_file(cache, error);
}

static bool append(ig_arena *arena, ig_timings *timings, ig_timing timing)
{
    ig_timing *grown = ig_arena_grow(arena, timings->at, timings->count, sizeof *grown);
    if (!grown) return false;
    grown[timings->count++] = timing;
    timings->at = grown;
    return true;
}

bool ig_timing_cache_find(ig_timing_cache *cache, ig_digest key, ig_tactic *out)
{
    const ig_timing *stored = find_in(cache->stored, key);
    if (stored) {
        *out = stored->tactic;
        return true;
    }
    size_t size;
    ig_blob *entry = ig_cache_read(cache->folder, CACHE_KIND, key, &size);
    bool found = entry && size == sizeof *out;
    if (found) memcpy(out, entry->data, size);
    ig_blob_release(entry);
    return found && append(&cache->arena, &cache->fresh, (ig_timing){key, *out});
}

ingot_status ig_timing_cache_add(ig_timing_cache *cache, ig_digest key, const ig_tactic *tactic,
                                 ingot_error *error)
{
    ig_cache_write(cache->folder, CACHE_KIND, key, (ig_bytes){tactic, sizeof *tactic});
    return append(&cache->arena, &cache->fresh, (ig_timing){key, *tactic}) ? INGOT_OK
                                                                           : IG_NO_MEMORY(error);
}

static ingot_status write_file(ig_timing_cache *cache, ingot_error *error)
{
    IG_TRY(read_file(cache, error));
    ig_timings all = cache->fresh;
    qsort(all.at, all.count, sizeof *all.at, by_key);
    for (size_t i = 0; i < cache->stored.count; i++)
        if (!find_in(cache->fresh, cache->stored.at[i].key) &&
            !append(&cache->arena, &all, cache->stored.at[i]))
            return IG_NO_MEMORY(error);
    qsort(all.at, all.count, sizeof *all.at, by_key);
    ig_digest digest;
    ig_bytes pieces[] = {{&own_header, sizeof own_header},
                         {all.at, all.count * sizeof *all.at},
                         {&digest, sizeof digest}};
    digest = ig_digest_of_pieces(pieces, 2);
    return ig_file_write(cache->path, pieces, IG_COUNT(pieces), true, error);
}

void ig_timing_cache_close(ig_timing_cache *cache)
{
    if (cache->path && cache->fresh.count) {
        /* The file itself is replaced, so builds that share it take turns on its folder. */
        int folder = open_folder_of(cache->path);
        if (folder >= 0) flock(folder, LOCK_EX);
        ingot_error cause;
        if (write_file(cache, &cause) != INGOT_OK)
            ig_log(&cache->options->logger, INGOT_LOG_WARNING, "the new timings were not saved: %s",
                   cause.message);
        if (folder >= 0) close(folder);
    }
    ig_arena_free(&cache->arena);
}
