#include "import/darknet/config.h"

#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DOS_END_OF_FILE = 0x1A, NOT_ASCII = '?' };

/* All that counts is ASCII, so comments may be in any encoding. */
typedef struct {
    const uint8_t *at, *end;
    int unit_bytes;
    bool big_endian;
    size_t line; /* of the one last read */
} reader;

static reader reader_of(const uint8_t *bytes, size_t size)
{
    bool big = size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]));
    bool little = size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]));
    int unit_bytes = big || little ? 2 : 1;
    return (reader){bytes, bytes + size - size % (size_t)unit_bytes, unit_bytes, big, 0};
}

static bool skip(reader *in, const char *bytes)
{
    size_t size = strlen(bytes);
    bool found = size <= (size_t)(in->end - in->at) && memcmp(in->at, bytes, size) == 0;
    if (found) in->at += size;
    return found;
}

/* Byte-order marks and no-break spaces come as spaces. */
static char next_character(reader *in)
{
    if (in->unit_bytes == 1 && (skip(in, "\xef\xbb\xbf") || skip(in, "\xc2\xa0"))) return ' ';
    unsigned unit = in->at[0];
    if (in->unit_bytes == 2) unit = in->big_endian ? unit << 8 | in->at[1] : unit | in->at[1] << 8;
    in->at += in->unit_bytes;
    if (unit == 0xFEFF || unit == 0xA0 || unit == DOS_END_OF_FILE) return ' ';
    return (char)(unit && unit < 0x80 ? unit : NOT_ASCII);
}

/* The next line that holds more than spaces and a comment, without those. False at the end. */
static bool next_line(reader *in, ig_text *line, size_t most)
{
    line->size = 0;
    while (!line->size && !line->failed && in->at < in->end) {
        in->line++;
        for (bool comment = false; in->at < in->end && line->size < most;) {
            char c = next_character(in);
            reader after = *in;
            if (c == '\r' && after.at < after.end && next_character(&after) == '\n') *in = after;
            if (c == '\r' || c == '\n') break;
            comment |= c == '#' || c == ';';
            if (!comment && !strchr(" \t\f\v", c)) ig_text_append(line, &c, 1);
        }
    }
    return line->size && !line->failed;
}

bool ig_is_cfg(const uint8_t *bytes, size_t size)
{
    reader in = reader_of(bytes, size);
    ig_text line = {0};
    bool found = next_line(&in, &line, sizeof "[network]") &&
                 (strcmp(line.data, "[net]") == 0 || strcmp(line.data, "[network]") == 0);
    ig_text_free(&line);
    return found;
}

static ingot_status add_line(ig_cfg *cfg, ig_arena *arena, const ig_text *text, size_t line,
                             ingot_error *error)
{
    char *copy = ig_arena_string(arena, text->data, text->size);
    if (!copy) return IG_NO_MEMORY(error);
    if (copy[0] == '[' && copy[text->size - 1] == ']') {
        copy[text->size - 1] = 0;
        cfg->sections =
            ig_arena_grow(arena, cfg->sections, cfg->section_count, sizeof *cfg->sections);
        if (!cfg->sections) return IG_NO_MEMORY(error);
        cfg->sections[cfg->section_count++] = (ig_cfg_section){.name = copy + 1, .line = line};
        return INGOT_OK;
    }
    char *equals = strchr(copy, '=');
    if (!equals || equals == copy || copy[0] == '[' || !cfg->section_count)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "line %zu: '%.60s' is neither a [section] nor a key=value", line, copy);
    *equals = 0;
    ig_cfg_section *section = &cfg->sections[cfg->section_count - 1];
    section->entries =
        ig_arena_grow(arena, section->entries, section->entry_count, sizeof *section->entries);
    if (!section->entries) return IG_NO_MEMORY(error);
    section->entries[section->entry_count++] = (ig_cfg_entry){copy, equals + 1, line};
    return INGOT_OK;
}

ingot_status ig_cfg_read(const uint8_t *bytes, size_t size, ig_arena *arena, ig_cfg *out,
                         ingot_error *error)
{
    *out = (ig_cfg){0};
    if (!ig_is_cfg(bytes, size))
        return IG_FAIL(error, INGOT_INVALID_FILE, "it does not start with [net], as a .cfg does");
    reader in = reader_of(bytes, size);
    ig_text line = {0};
    ingot_status status = INGOT_OK;
    while (status == INGOT_OK && next_line(&in, &line, SIZE_MAX))
        status = add_line(out, arena, &line, in.line, error);
    if (line.failed) status = IG_NO_MEMORY(error);
    ig_text_free(&line);
    return status;
}

const ig_cfg_entry *ig_cfg_find(const ig_cfg_section *section, const char *key)
{
    for (size_t i = 0; i < section->entry_count; i++)
        if (strcmp(section->entries[i].key, key) == 0) return &section->entries[i];
    return NULL;
}

size_t ig_cfg_numbers(const char *value, double *numbers, size_t room)
{
    /* The application's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) return 0;
    size_t count = 0;
    for (char *end; *value; value = end + 1) {
        double number = strtod_l(value, &end, plain);
        if (end == value || !isfinite((float)number)) {
            count = 0;
            break;
        }
        if (count < room) numbers[count] = number;
        count++;
        if (*end != ',') break;
    }
    freelocale(plain);
    return count;
}
