#include "graph/pointer_map.h"

#include "base/hash.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

typedef struct ig_pointer_entry {
    const void *address;
    size_t size, number;
} entry;

static entry *find(const ig_pointer_map *map, const void *address, size_t size)
{
    for (uint64_t at = ig_hash(&address, sizeof address, size);; at++) {
        entry *slot = &map->entries[at & (map->capacity - 1)];
        if (!slot->address || (slot->address == address && slot->size == size)) return slot;
    }
}

static bool grow(ig_pointer_map *map)
{
    ig_pointer_map grown = {.count = map->count,
                            .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const entry *old = &map->entries[i];
        if (old->address) *find(&grown, old->address, old->size) = *old;
    }
    free(map->entries);
    *map = grown;
    return true;
}

size_t *ig_pointer_map_at(ig_pointer_map *map, const void *address, size_t size)
{
    if (2 * map->count >= map->capacity && !grow(map)) return NULL;
    entry *slot = find(map, address, size);
    if (!slot->address) {
        *slot = (entry){address, size, 0};
        map->count++;
    }
    return &slot->number;
}

void ig_pointer_map_free(ig_pointer_map *map)
{
    free(map->entries);
    *map = (ig_pointer_map){0};
}
