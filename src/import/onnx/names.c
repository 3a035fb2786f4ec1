#include "import/onnx/names.h"

#include "base/hash.h"

#include <limits.h>
#include <string.h>

typedef struct ig_name_slot {
    const char *name;
    int number;
} slot;

bool ig_names_init(ig_names *names, ig_arena *arena, size_t capacity)
{
    if (capacity > INT_MAX / 4) return false;
    size_t size = 1;
    while (size <= 2 * capacity) size *= 2;
    *names = (ig_names){IG_ARENA_NEW(arena, slot, size), size - 1, 0};
    return names->slots != NULL;
}

static slot *slot_for(const ig_names *names, const char *name)
{
    for (size_t at = ig_hash(name, strlen(name), 0);; at++) {
        slot *found = &names->slots[at & names->mask];
        if (!found->name || strcmp(found->name, name) == 0) return found;
    }
}

int ig_names_intern(ig_names *names, const char *name)
{
    slot *found = slot_for(names, name);
    if (!found->name) *found = (slot){name, names->count++};
    return found->number;
}

int ig_names_find(const ig_names *names, const char *name)
{
    const slot *found = slot_for(names, name);
    return found->name ? found->number : -1;
}
