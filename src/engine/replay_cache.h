/* The recordings of a context's latest runs. Zeroes are an empty cache. */
#ifndef IG_ENGINE_REPLAY_CACHE_H
#define IG_ENGINE_REPLAY_CACHE_H

#include "base/hash.h"
#include "engine/queue.h"

#define IG_REPLAY_CACHE_SIZE 16

typedef struct {
    ig_digest key; /* of the shapes and addresses */
    ig_batch batch;
    uint64_t uses, last_use;
} ig_replay;

typedef struct {
    ig_replay entries[IG_REPLAY_CACHE_SIZE];
    uint64_t clock;
} ig_replay_cache;

/* Counts a use of the key. A new one takes the place of the least recent, with a zeroed batch. */
ig_replay *ig_replay_cache_use(ig_replay_cache *cache, ig_device *device, ig_digest key);
void ig_replay_cache_clear(ig_replay_cache *cache, ig_device *device);

#endif
