#include "engine/replay_cache.h"

static ig_replay *find_or_replace(ig_replay_cache *cache, ig_device *device, ig_digest key)
{
    ig_replay *oldest = cache->entries;
    for (ig_replay *entry = cache->entries; entry < cache->entries + IG_REPLAY_CACHE_SIZE;
         entry++) {
        if (entry->uses && ig_digest_equal(entry->key, key)) return entry;
        if (entry->last_use < oldest->last_use) oldest = entry;
    }
    ig_batch_forget(device, &oldest->batch);
    *oldest = (ig_replay){.key = key};
    return oldest;
}

ig_replay *ig_replay_cache_use(ig_replay_cache *cache, ig_device *device, ig_digest key)
{
    ig_replay *entry = find_or_replace(cache, device, key);
    entry->uses++;
    entry->last_use = ++cache->clock;
    return entry;
}

void ig_replay_cache_clear(ig_replay_cache *cache, ig_device *device)
{
    for (size_t i = 0; i < IG_REPLAY_CACHE_SIZE; i++)
        ig_batch_forget(device, &cache->entries[i].batch);
    *cache = (ig_replay_cache){0};
}
