/* Memory that is freed all at once. A zeroed ig_arena is ready for use. */
#ifndef IG_BASE_ARENA_H
#define IG_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    struct ig_arena_block *newest;
} ig_arena;

/* Zeroed and aligned to 16 bytes. NULL on overflow or exhaustion, never for a count of 0. */
void *ig_arena_array(ig_arena *arena, size_t count, size_t size);
void *ig_arena_copy(ig_arena *arena, const void *items, size_t count, size_t size);
/* Adds the terminator. */
char *ig_arena_string(ig_arena *arena, const char *text, size_t length);
/* Room for one more item in an array that has only ever grown through this call, from a count of
 * 0. Returns the array, which may have moved, or NULL. */
void *ig_arena_grow(ig_arena *arena, void *items, size_t count, size_t size);
void ig_arena_free(ig_arena *arena);

#define IG_ARENA_NEW(arena, type, count) ((type *)ig_arena_array(arena, count, sizeof(type)))

#endif
