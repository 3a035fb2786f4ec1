#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10, ALIGNMENT = 16, FIRST_CAPACITY = 4 };

typedef struct ig_arena_block {
    struct ig_arena_block *older;
    size_t used, size;
    _Alignas(ALIGNMENT) char bytes[];
} block;

static block *add_block(ig_arena *arena, size_t bytes)
{
    bool large = bytes > BLOCK_BYTES / 4;
    size_t size = large ? bytes : BLOCK_BYTES;
    block *added = calloc(1, sizeof(block) + size);
    if (!added) return NULL;
    added->size = size;
    /* A large block is full at once, so the newest one keeps serving small requests. */
    block **link = large && arena->newest ? &arena->newest->older : &arena->newest;
    added->older = *link;
    *link = added;
    return added;
}

void *ig_arena_array(ig_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) return NULL;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    block *from = arena->newest;
    if (!from || from->size - from->used < bytes) from = add_block(arena, bytes);
    if (!from) return NULL;
    from->used += bytes;
    return from->bytes + from->used - bytes;
}

void *ig_arena_copy(ig_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = ig_arena_array(arena, count, size);
    if (copy && count) memcpy(copy, items, count * size);
    return copy;
}

char *ig_arena_string(ig_arena *arena, const char *text, size_t length)
{
    char *copy = ig_arena_array(arena, length + 1, 1);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

void *ig_arena_grow(ig_arena *arena, void *items, size_t count, size_t size)
{
    bool full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
    if (!full) return items;
    void *grown = ig_arena_array(arena, count ? 2 * count : FIRST_CAPACITY, size);
    if (grown && count) memcpy(grown, items, count * size);
    return grown;
}

void ig_arena_free(ig_arena *arena)
{
    while (arena->newest) {
        block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}
