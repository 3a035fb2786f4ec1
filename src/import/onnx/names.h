/* Numbers names densely, through a hash table whose capacity is known beforehand. */
#ifndef IG_IMPORT_ONNX_NAMES_H
#define IG_IMPORT_ONNX_NAMES_H

#include "base/arena.h"

typedef struct {
    struct ig_name_slot *slots;
    size_t mask;
    int count;
} ig_names;

/* False when memory runs out. */
bool ig_names_init(ig_names *names, ig_arena *arena, size_t capacity);
/* Names are numbered from 0 as they are first seen, and are not copied. */
int ig_names_intern(ig_names *names, const char *name);
/* -1 for a name that has not been seen. */
int ig_names_find(const ig_names *names, const char *name);

#endif
