/* The tactics that won their timings: in the user's file, and for a GPU in the cache folder too. */
#ifndef IG_ENGINE_TIMING_CACHE_H
#define IG_ENGINE_TIMING_CACHE_H

#include "base/hash.h"
#include "engine/options.h"

typedef struct {
    ig_digest key;
    ig_tactic tactic;
} ig_timing;

typedef struct {
    ig_timing *at;
    size_t count;
} ig_timings;

typedef struct {
    ig_arena arena;
    const ingot_options *options;
    const char *path, *folder; /* either may be NULL */
    char room[PATH_MAX];
    ig_timings stored, fresh; /* the file's, in order, and those that it lacks */
} ig_timing_cache;

/* Close it whatever the result. A file that is no sound timing cache is an error, and is left
 * alone. */
ingot_status ig_timing_cache_open(ig_timing_cache *cache, const ig_device *device,
                                  const ingot_options *options, ingot_error *error);
bool ig_timing_cache_find(ig_timing_cache *cache, ig_digest key, ig_tactic *out);
ingot_status ig_timing_cache_add(ig_timing_cache *cache, ig_digest key, const ig_tactic *tactic,
                                 ingot_error *error);
/* Adds what is new to the file as it is by now. A failure is only a warning. */
void ig_timing_cache_close(ig_timing_cache *cache);

#endif
