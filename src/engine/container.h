/* The engine file's outer layer: checksummed sections. docs/engine-file.md has the layout. */
#ifndef IG_ENGINE_CONTAINER_H
#define IG_ENGINE_CONTAINER_H

#include "base/hash.h"
#include "engine/range.h"

enum { IG_SECTION_OPTIONS = 1, IG_SECTION_GRAPH = 2, IG_SECTION_PLAN = 3 };

/* An entry of the table, as it is in the file. */
typedef struct {
    uint32_t kind;
    uint32_t plan_format;
    char plan_key[64];
    uint64_t size;
    ig_digest digest;
} ig_section_entry;

typedef struct {
    ig_section_entry entry;
    ig_range bytes;
} ig_section;

/* Zeroes are a container with no sections. */
typedef struct {
    ig_blob *blob;
    ig_section *sections;
    size_t count;
} ig_container;

/* A section to write. The size and digest of its entry are worked out from the pieces. */
typedef struct {
    ig_section_entry entry;
    const ig_bytes *pieces;
    size_t piece_count;
} ig_section_draft;

bool ig_starts_as_engine(ig_bytes file);
/* Verifies every byte, and keeps the blob alive. Close it whatever the result. */
ingot_status ig_container_open(ig_range file, ig_container *container, ingot_error *error);
void ig_container_close(ig_container *container);
/* The first of the kind, or NULL. */
const ig_section *ig_container_find(const ig_container *container, uint32_t kind);

ingot_status ig_container_write(const char *path, const ig_section_draft *drafts, size_t count,
                                ingot_error *error);

#endif
