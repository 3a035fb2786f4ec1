#include "engine/twins.h"

size_t *ig_first_twins(const ig_digest *digests, size_t count, ig_arena *arena)
{
    size_t slot_count = 2 * count + 1;
    size_t *slots = IG_ARENA_NEW(arena, size_t, slot_count); /* an index plus one, or 0 */
    size_t *first = IG_ARENA_NEW(arena, size_t, count);
    if (!slots || !first) return NULL;
    for (size_t i = 0; i < count; i++) {
        size_t slot = digests[i].low % slot_count;
        while (slots[slot] && !ig_digest_equal(digests[slots[slot] - 1], digests[i]))
            slot = (slot + 1) % slot_count;
        if (!slots[slot]) slots[slot] = i + 1;
        first[i] = slots[slot] - 1;
    }
    return first;
}
