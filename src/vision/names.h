/* Class names. Zeroes are none. */
#ifndef IG_VISION_NAMES_H
#define IG_VISION_NAMES_H

#include "ingot/types.h"

typedef struct {
    char **items; /* NULL for a class that has no name */
    size_t count;
} class_names;

/* Both replace `names`, and leave it as it was if they fail. */
ingot_status ig_vision_copy_names(class_names *names, const char *const *items, size_t count,
                                  ingot_error *error);
/* A Python dict such as {0: 'person'}, or a list. INGOT_INVALID_FILE if it is neither. */
ingot_status ig_vision_parse_names(class_names *names, const char *literal, ingot_error *error);
void ig_vision_free_names(class_names *names);

#endif
