/* A hash table from an address and a size to a number. Start from zeroes. */
#ifndef IG_GRAPH_POINTER_MAP_H
#define IG_GRAPH_POINTER_MAP_H

#include <stddef.h>

typedef struct {
    struct ig_pointer_entry *entries;
    size_t count, capacity;
} ig_pointer_map;

/* The key's number, 0 at first, to read or set until the next call. NULL when memory runs out.
 * `address` is not NULL. */
size_t *ig_pointer_map_at(ig_pointer_map *map, const void *address, size_t size);
void ig_pointer_map_free(ig_pointer_map *map);

#endif
