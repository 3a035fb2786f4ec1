#include "media/lines.h"

#include "base/blob.h"
#include "media/bytes.h"
#include "media/kind.h"
#include "media/utf8.h"

#include <string.h>

enum { BYTE_ORDER_MARK = 0xFEFF, DOS_END_OF_FILE = 0x1A };

typedef enum { UTF8, UTF16_LITTLE, UTF16_BIG, WINDOWS_1252 } encoding;

typedef struct {
    const char *at, *end;
    encoding encoding;
} reader;

/* From 0x80 on, where Windows-1252 differs from Unicode; 0 for no character. */
static const uint16_t WINDOWS_CHARACTERS[32] = {
    0x20AC, 0,      0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
    0x2039, 0x0152, 0,      0x017D, 0,      0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
    0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0,      0x017E, 0x0178};

/* Western text has its accented letters one or two at a time, and they never spell UTF-8. Longer
 * runs are some other legacy encoding, which would be misread. */
static bool looks_western(const char *at, const char *end)
{
    for (int run = 0; at < end;) {
        uint32_t character = ig_utf8_next(&at, end);
        run = character == IG_NOT_UTF8 ? run + 1 : 0;
        if (run > 2 || (run == 0 && character >= 0x80)) return false;
    }
    return true;
}

static encoding encoding_of(const char *at, const char *end)
{
    if (end - at >= 2 && memcmp(at, "\xff\xfe", 2) == 0) return UTF16_LITTLE;
    if (end - at >= 2 && memcmp(at, "\xfe\xff", 2) == 0) return UTF16_BIG;
    return looks_western(at, end) ? WINDOWS_1252 : UTF8;
}

static uint32_t next_utf16_unit(reader *in)
{
    if (in->end - in->at < 2) return IG_NOT_UTF8;
    const uint8_t *unit = (const uint8_t *)in->at;
    in->at += 2;
    return in->encoding == UTF16_BIG ? ig_big_endian(unit, 2) : ig_little_endian(unit, 2);
}

static uint32_t next_character(reader *in)
{
    if (in->encoding == UTF8) return ig_utf8_next(&in->at, in->end);
    if (in->encoding == WINDOWS_1252) {
        uint8_t byte = (uint8_t)*in->at++;
        return byte >= 0x80 && byte < 0xA0 ? WINDOWS_CHARACTERS[byte - 0x80] : byte;
    }
    uint32_t first = next_utf16_unit(in);
    if (first < 0xD800 || first >= 0xE000) return first;
    uint32_t second = next_utf16_unit(in);
    if (first >= 0xDC00 || second < 0xDC00 || second >= 0xE000) return IG_NOT_UTF8;
    return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

/* A byte-order mark starts a later line where files were joined. */
static bool is_space(uint32_t character)
{
    return character == ' ' || character == '\t' || character == '\f' || character == '\v' ||
           character == 0xA0 || (character >= 0x2000 && character <= 0x200B) ||
           character == 0x3000 || character == BYTE_ORDER_MARK;
}

/* Reads up to the end of a line, and says how much of `line` is left without trailing spaces. */
static ingot_status read_line(reader *in, size_t number, ig_text *line, size_t *kept,
                              ingot_error *error)
{
    line->size = *kept = 0;
    while (in->at < in->end) {
        uint32_t character = next_character(in);
        if (character == '\r') {
            reader after = *in;
            if (after.at < after.end && next_character(&after) == '\n') *in = after;
            break;
        }
        if (character == '\n' || (character == DOS_END_OF_FILE && in->at == in->end)) break;
        if (character == IG_NOT_UTF8)
            return IG_FAIL(error, INGOT_INVALID_FILE,
                           "line %zu is not valid %s; save the file as UTF-8", number,
                           in->encoding == UTF8 ? "UTF-8" : "UTF-16");
        if (character < ' ' && !is_space(character))
            return IG_FAIL(error, INGOT_INVALID_FILE,
                           "line %zu holds a control character; save the file as UTF-8 text",
                           number);
        if (*kept || !is_space(character)) ig_utf8_append(line, character);
        if (!is_space(character)) *kept = line->size;
    }
    return line->failed ? IG_NO_MEMORY(error) : INGOT_OK;
}

static ingot_status add_item(ig_lines *lines, const char *text, size_t size, size_t number,
                             ingot_error *error)
{
    const char *item = ig_arena_string(&lines->arena, text, size);
    lines->items = ig_arena_grow(&lines->arena, lines->items, lines->count, sizeof *lines->items);
    lines->numbers =
        ig_arena_grow(&lines->arena, lines->numbers, lines->count, sizeof *lines->numbers);
    if (!item || !lines->items || !lines->numbers) return IG_NO_MEMORY(error);
    lines->items[lines->count] = item;
    lines->numbers[lines->count++] = number;
    return INGOT_OK;
}

static ingot_status split(const ig_blob *file, ig_lines *lines, ingot_error *error)
{
    ig_media_type type = ig_media_type_of(file->data, file->size);
    if (file->size && type.kind != IG_MEDIA_TEXT)
        return IG_FAIL(error, INGOT_INVALID_FILE, "not plain text: it is %s", type.description);
    const char *start = (const char *)file->data, *end = start + file->size;
    reader in = {start, end, encoding_of(start, end)};
    ig_text line = {0};
    ingot_status status = INGOT_OK;
    for (size_t number = 1, kept; status == INGOT_OK && in.at < in.end; number++) {
        status = read_line(&in, number, &line, &kept, error);
        if (status == INGOT_OK && kept) status = add_item(lines, line.data, kept, number, error);
    }
    ig_text_free(&line);
    return status;
}

ingot_status ig_lines_read(const char *path, ig_lines *lines, ingot_error *error)
{
    *lines = (ig_lines){0};
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    ingot_status status = split(file, lines, error);
    ig_blob_release(file);
    if (status == INGOT_OK) return INGOT_OK;
    ig_lines_free(lines);
    ig_error_prefix(error, "cannot read '%s'", path);
    return status;
}

void ig_lines_free(ig_lines *lines)
{
    ig_arena_free(&lines->arena);
    *lines = (ig_lines){0};
}
