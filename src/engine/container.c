#include "engine/container.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "engine files are little-endian");

enum { FILE_VERSION = 1 };
static const char magic[8] = {'I', 'N', 'G', 'O', 'T', 'E', 'N', 'G'};

/* The same in every version, so that a newer file can be told from a damaged one. */
typedef struct {
    char magic[8];
    uint32_t version, section_count;
    uint64_t check; /* of the fields above */
} preamble;

#define DAMAGED(error, ...)                                                                        \
    IG_FAIL(error, INGOT_INVALID_FILE, "the engine is damaged: " __VA_ARGS__)

static uint64_t check_of(const preamble *start)
{
    return ig_hash(start, offsetof(preamble, check), 0);
}

bool ig_starts_as_engine(ig_bytes file)
{
    return file.size >= sizeof magic && memcmp(file.data, magic, sizeof magic) == 0;
}

static ingot_status truncated(ig_range file, uint64_t needed, ingot_error *error)
{
    return IG_FAIL(error, INGOT_INVALID_FILE,
                   "the engine is truncated: it has %zu bytes of at least %" PRIu64, file.size,
                   needed);
}

static ingot_status read_preamble(ig_range file, preamble *start, ingot_error *error)
{
    if (file.size < sizeof *start) return truncated(file, sizeof *start, error);
    memcpy(start, ig_range_data(file), sizeof *start);
    if (start->check != check_of(start)) return DAMAGED(error, "its header fails its checksum");
    if (start->version <= FILE_VERSION) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "the engine is in format %" PRIu32 ", and Ingot %s reads up to format %d: use a "
                   "newer Ingot, or build it again from its model",
                   start->version, INGOT_VERSION, FILE_VERSION);
}

/* `*end` becomes where the table's digest ends. */
static ingot_status read_table(ig_range file, size_t count, ig_container *container, size_t *end,
                               ingot_error *error)
{
    size_t table_bytes = count * sizeof(ig_section_entry);
    *end = sizeof(preamble) + table_bytes + sizeof(ig_digest);
    if (*end > file.size) return truncated(file, *end, error);
    const uint8_t *table = ig_range_data(file) + sizeof(preamble);
    ig_digest stored;
    memcpy(&stored, table + table_bytes, sizeof stored);
    if (!ig_digest_equal(stored, ig_digest_of(table, table_bytes)))
        return DAMAGED(error, "its table of sections fails its checksum");
    container->sections = calloc(count + 1, sizeof *container->sections);
    if (!container->sections) return IG_NO_MEMORY(error);
    container->count = count;
    uint64_t at = *end;
    for (size_t i = 0; i < count; i++) {
        ig_section_entry entry;
        memcpy(&entry, table + i * sizeof entry, sizeof entry);
        if (entry.plan_key[sizeof entry.plan_key - 1] || (entry.size | at) > UINT64_MAX / 4)
            return DAMAGED(error, "its table of sections is malformed");
        at = ig_aligned(at);
        container->sections[i] = (ig_section){entry, {file.blob, file.offset + at, entry.size}};
        at += entry.size;
    }
    if (at > file.size) return truncated(file, at, error);
    if (at < file.size) return DAMAGED(error, "%" PRIu64 " bytes follow its end", file.size - at);
    return INGOT_OK;
}

static const char *section_name(uint32_t kind)
{
    static const char *const names[] = {"extra", "options", "graph", "plan"};
    return names[kind < IG_COUNT(names) ? kind : 0];
}

ingot_status ig_container_open(ig_range file, ig_container *container, ingot_error *error)
{
    *container = (ig_container){.blob = ig_blob_retain(file.blob)};
    preamble start;
    size_t table_end;
    IG_TRY(read_preamble(file, &start, error));
    IG_TRY(read_table(file, start.section_count, container, &table_end, error));
    size_t at = file.offset + table_end;
    for (size_t i = 0; i < container->count; i++) {
        const ig_section *section = &container->sections[i];
        ig_range bytes = section->bytes;
        for (; at < bytes.offset; at++)
            if (file.blob->data[at]) return DAMAGED(error, "the padding between sections is not 0");
        if (!ig_digest_equal(section->entry.digest,
                             ig_digest_of_range(bytes.blob, bytes.offset, bytes.size)))
            return DAMAGED(error, "its %s section fails its checksum",
                           section_name(section->entry.kind));
        at += bytes.size;
    }
    return INGOT_OK;
}

void ig_container_close(ig_container *container)
{
    free(container->sections);
    ig_blob_release(container->blob);
    *container = (ig_container){0};
}

const ig_section *ig_container_find(const ig_container *container, uint32_t kind)
{
    for (size_t i = 0; i < container->count; i++)
        if (container->sections[i].entry.kind == kind) return &container->sections[i];
    return NULL;
}

static ingot_status write_sections(const char *path, const ig_section_draft *drafts, size_t count,
                                   ig_section_entry *table, ig_bytes *pieces, ingot_error *error)
{
    preamble start = {.version = FILE_VERSION, .section_count = (uint32_t)count};
    memcpy(start.magic, magic, sizeof magic);
    start.check = check_of(&start);
    ig_digest table_digest;
    size_t used = 0, at = sizeof start + count * sizeof *table + sizeof table_digest;
    pieces[used++] = (ig_bytes){&start, sizeof start};
    pieces[used++] = (ig_bytes){table, count * sizeof *table};
    pieces[used++] = (ig_bytes){&table_digest, sizeof table_digest};
    for (size_t i = 0; i < count; i++) {
        const ig_section_draft *draft = &drafts[i];
        pieces[used++] = (ig_bytes){NULL, ig_aligned(at) - at};
        table[i] = draft->entry;
        table[i].digest = ig_digest_of_pieces(draft->pieces, draft->piece_count);
        table[i].size = 0;
        for (size_t piece = 0; piece < draft->piece_count; piece++) {
            pieces[used++] = draft->pieces[piece];
            table[i].size += draft->pieces[piece].size;
        }
        at = ig_aligned(at) + table[i].size;
    }
    table_digest = ig_digest_of(table, count * sizeof *table);
    return ig_file_write(path, pieces, used, true, error);
}

ingot_status ig_container_write(const char *path, const ig_section_draft *drafts, size_t count,
                                ingot_error *error)
{
    size_t piece_count = 3; /* the preamble, the table and its digest */
    for (size_t i = 0; i < count; i++) piece_count += 1 + drafts[i].piece_count;
    ig_arena arena = {0};
    ig_section_entry *table = IG_ARENA_NEW(&arena, ig_section_entry, count);
    ig_bytes *pieces = IG_ARENA_NEW(&arena, ig_bytes, piece_count);
    ingot_status status = table && pieces
                              ? write_sections(path, drafts, count, table, pieces, error)
                              : IG_NO_MEMORY(error);
    ig_arena_free(&arena);
    return status;
}
