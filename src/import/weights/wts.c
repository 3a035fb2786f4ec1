/* Weights as text, each float as the hexadecimal of its bits. A .wts file starts with the number
 * of entries, and each entry is a name, a count and the values. yolo-tensorrt's form has neither
 * number, and an entry ends with its line. */
#include "import/plain_text.h"
#include "import/weights/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SAMPLE_BYTES = 4096, WORD_DIGITS = 8, MAX_NAME = 1024, MAX_COUNT_DIGITS = 15, SHOWN = 40 };

typedef struct {
    const char *at, *end;
    size_t line;
    bool drops_zeroes; /* some value so far had fewer than 8 digits */
} scanner;

typedef struct {
    const char *text;
    size_t length; /* 0 at the end of the file */
    bool starts_line;
} word;

#define SHOW(w) (int)((w).length < SHOWN ? (w).length : SHOWN), (w).text
#define DAMAGED(error, line, format, ...)                                                          \
    IG_FAIL(error, INGOT_INVALID_FILE, "line %zu: " format, line, __VA_ARGS__)

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static word next_word(scanner *s)
{
    size_t line = s->line;
    for (; s->at < s->end && is_space(*s->at); s->at++)
        s->line += *s->at == '\n' || (*s->at == '\r' && (s->at + 1 == s->end || s->at[1] != '\n'));
    const char *start = s->at;
    while (s->at < s->end && !is_space(*s->at)) s->at++;
    return (word){start, (size_t)(s->at - start), s->line > line};
}

static bool read_count(word w, int64_t *count)
{
    *count = 0;
    for (size_t i = 0; i < w.length; i++) {
        if (i == MAX_COUNT_DIGITS || !isdigit((unsigned char)w.text[i])) return false;
        *count = *count * 10 + (w.text[i] - '0');
    }
    return w.length > 0;
}

/* All eight digits at once, which is what reads a gigabyte a second. */
static bool read_digits(const char *text, uint32_t *bits)
{
    const uint64_t ones = 0x0101010101010101, tops = 0x80 * ones;
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    uint64_t lower = bytes | 0x20 * ones;
    uint64_t digits = (bytes + (0x80 - '0') * ones) & ~(bytes + (0x7F - '9') * ones);
    uint64_t letters = (lower + (0x80 - 'a') * ones) & ~(lower + (0x7F - 'f') * ones) & tops;
    if (bytes & tops || ((digits | letters) & tops) != tops) return false;
    uint64_t value = (bytes & 0x0F * ones) + (letters >> 7) * 9;
    value = (value << 4 | value >> 8) & 0x00FF00FF00FF00FF;
    value = (value << 8 | value >> 16) & 0x0000FFFF0000FFFF;
    *bits = (uint32_t)(value << 16 | value >> 32);
    return true;
}

static bool read_value(scanner *s, word w, uint32_t *bits)
{
    size_t prefix = w.length > 2 && w.text[0] == '0' && tolower(w.text[1]) == 'x' ? 2 : 0;
    size_t length = w.length - prefix;
    if (length == 0 || length > WORD_DIGITS) return false;
    /* Where all others have eight digits, a short one at the very end has been cut. */
    if (length < WORD_DIGITS && s->at == s->end && !s->drops_zeroes) return false;
    s->drops_zeroes |= length < WORD_DIGITS;
    char padded[WORD_DIGITS];
    memset(padded, '0', sizeof padded);
    memcpy(padded + WORD_DIGITS - length, w.text + prefix, length);
    return read_digits(padded, bits);
}

static bool read_usual_value(scanner *s, uint32_t *bits)
{
    if (s->end - s->at < WORD_DIGITS + 2 || s->at[0] != ' ' || !is_space(s->at[WORD_DIGITS + 1]) ||
        !read_digits(s->at + 1, bits))
        return false;
    s->at += WORD_DIGITS + 1;
    return true;
}

static ingot_status read_values(scanner *s, const char *name, int64_t count, uint32_t *values,
                                ingot_error *error)
{
    for (int64_t i = 0; i < count; i++) {
        if (read_usual_value(s, &values[i])) continue;
        size_t line = s->line;
        word w = next_word(s);
        if (read_value(s, w, &values[i])) continue;
        if (s->at == s->end && w.length < WORD_DIGITS)
            return DAMAGED(error, line,
                           "the file is truncated: it ends after %" PRId64 " of the %" PRId64
                           " values of '%s'",
                           i, count, name);
        if (w.starts_line)
            return DAMAGED(error, line, "'%s' has %" PRId64 " values, but declares %" PRId64, name,
                           i, count);
        return DAMAGED(error, line,
                       "value %" PRId64 " of '%s' is '%.*s', not the hexadecimal bits of a float",
                       i + 1, name, SHOW(w));
    }
    return INGOT_OK;
}

static int64_t count_rest_of_line(scanner s)
{
    for (int64_t count = 0;; count++) {
        word w = next_word(&s);
        if (w.length == 0 || w.starts_line) return count;
    }
}

static ingot_status read_entry(scanner *s, word key, bool counted, ingot_weights *weights,
                               ingot_error *error)
{
    char name[MAX_NAME];
    size_t line = s->line;
    if (key.length >= sizeof name || memchr(key.text, '\0', key.length))
        return DAMAGED(error, line, "'%.*s' is not the name of an entry", SHOW(key));
    snprintf(name, sizeof name, "%.*s", (int)key.length, key.text);
    int64_t count = counted ? 0 : count_rest_of_line(*s);
    word size = counted ? next_word(s) : key;
    if (counted ? size.length == 0 : count == 0 && s->at == s->end)
        return DAMAGED(error, line, "the file is truncated: it ends at '%s'", name);
    if (counted && !read_count(size, &count))
        return DAMAGED(error, line, "'%s' is followed by '%.*s', not by its number of values", name,
                       SHOW(size));
    /* A value takes two bytes at least, so a false count fails before this runs out. */
    int64_t room = (s->end - s->at) / 2 + 1;
    ig_blob *values = ig_blob_create((size_t)(count < room ? count : room) * sizeof(float));
    if (!values) return IG_NO_MEMORY(error);
    ingot_status status = read_values(s, name, count, (uint32_t *)values->data, error);
    int64_t extra = status == INGOT_OK ? count_rest_of_line(*s) : 0;
    if (extra)
        status = DAMAGED(error, line, "'%s' has %" PRId64 " values, but declares %" PRId64, name,
                         count + extra, count);
    ig_weight entry = {{name, INGOT_FLOAT32, {1, {count}}, false, count, values->data}, values};
    if (status == INGOT_OK) status = ig_weights_put(weights, &entry, error);
    ig_blob_release(values);
    return status;
}

static scanner scan(const ig_plain_text *text)
{
    return (scanner){text->data, text->data + text->size, 1, false};
}

static ingot_status read_entries(scanner s, const ig_blob *file, ingot_weights *weights,
                                 ingot_error *error)
{
    word key = next_word(&s);
    int64_t declared, found = 0;
    bool counted = read_count(key, &declared);
    if (counted) key = next_word(&s);
    for (size_t evicted = 0; key.length; key = next_word(&s), found++) {
        if (counted && found == declared)
            return DAMAGED(error, s.line,
                           "'%.*s' is one more than the %" PRId64 " entries of the first line",
                           SHOW(key), declared);
        IG_TRY(read_entry(&s, key, counted, weights, error));
        size_t done = file->size - (size_t)(s.end - s.at);
        ig_blob_evict(file, evicted, done - evicted);
        evicted = done;
    }
    if (!counted || found == declared) return INGOT_OK;
    return DAMAGED(error, s.line,
                   "the file is truncated: it ends after %" PRId64 " of its %" PRId64 " entries",
                   found, declared);
}

ingot_status ig_read_wts(const ig_blob *file, ingot_weights *weights, ingot_error *error)
{
    ig_plain_text text;
    IG_TRY(ig_plain_text_open((ig_bytes){file->data, file->size}, &text, error));
    ingot_status status = read_entries(scan(&text), file, weights, error);
    ig_plain_text_close(&text);
    return status;
}

static bool is_name(word w)
{
    for (size_t i = 0; i < w.length; i++)
        if ((unsigned char)w.text[i] < ' ') return false;
    return w.length > 0;
}

bool ig_starts_as_wts(ig_bytes file)
{
    ig_plain_text text;
    if (file.size > SAMPLE_BYTES) file.size = SAMPLE_BYTES;
    if (ig_plain_text_open(file, &text, NULL) != INGOT_OK) return false;
    scanner s = scan(&text);
    word first = next_word(&s), second = next_word(&s), third = next_word(&s);
    int64_t count;
    uint32_t bits;
    bool is_wts = read_count(first, &count)
                      ? second.starts_line && is_name(second) && !third.starts_line &&
                            (third.length == 0 || read_count(third, &count))
                      : is_name(first) && !second.starts_line && second.length == WORD_DIGITS &&
                            read_digits(second.text, &bits);
    ig_plain_text_close(&text);
    return is_wts;
}
