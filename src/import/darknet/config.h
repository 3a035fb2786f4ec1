/* Darknet's .cfg: sections of keys and values. */
#ifndef IG_IMPORT_DARKNET_CONFIG_H
#define IG_IMPORT_DARKNET_CONFIG_H

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *key, *value; /* without spaces or a comment */
    size_t line;
} ig_cfg_entry;

typedef struct {
    const char *name; /* without its brackets */
    size_t line;
    ig_cfg_entry *entries;
    size_t entry_count;
} ig_cfg_section;

typedef struct {
    ig_cfg_section *sections;
    size_t section_count;
} ig_cfg;

/* Whether the first line that is no comment is [net]. */
bool ig_is_cfg(const uint8_t *bytes, size_t size);
/* Takes any line ends, and UTF-16 too. The first section is [net]. */
ingot_status ig_cfg_read(const uint8_t *bytes, size_t size, ig_arena *arena, ig_cfg *out,
                         ingot_error *error);
/* The first of that key, as in Darknet; NULL if there is none. */
const ig_cfg_entry *ig_cfg_find(const ig_cfg_section *section, const char *key);
/* Numbers with commas between, of which the first `room` are stored. As in Darknet, other text may
 * follow the last. Returns how many there are; 0 if one is no number. */
size_t ig_cfg_numbers(const char *value, double *numbers, size_t room);

#endif
