#include "names.h"

#include "errors.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CLASSES = 1 << 20 };

void ig_vision_free_names(class_names *names)
{
    for (size_t i = 0; i < names->count; i++) free(names->items[i]);
    free((void *)names->items);
    *names = (class_names){0};
}

/* `room` is how many items there is memory for. */
static bool put_name(class_names *names, size_t *room, size_t index, const char *name)
{
    if (index >= *room) {
        size_t wanted = 2 * index + 16;
        char **items = (char **)realloc((void *)names->items, wanted * sizeof *items);
        if (!items) return false;
        names->items = items;
        *room = wanted;
    }
    while (names->count <= index) names->items[names->count++] = NULL;
    free(names->items[index]);
    names->items[index] = name ? strdup(name) : NULL;
    return !name || names->items[index];
}

static ingot_status adopt(class_names *names, class_names *fresh, ingot_status status)
{
    ig_vision_free_names(status == INGOT_OK ? names : fresh);
    if (status == INGOT_OK) *names = *fresh;
    return status;
}

ingot_status ig_vision_copy_names(class_names *names, const char *const *items, size_t count,
                                  ingot_error *error)
{
    class_names fresh = {0};
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        if (!put_name(&fresh, &room, i, items[i])) return adopt(names, &fresh, NO_MEMORY(error));
    return adopt(names, &fresh, INGOT_OK);
}

static bool take(const char **at, char wanted)
{
    while (isspace((unsigned char)**at)) ++*at;
    if (**at != wanted) return false;
    ++*at;
    return true;
}

static bool take_hex(const char **at, int digits, uint32_t *value)
{
    char text[9] = "";
    for (int i = 0; i < digits; i++) {
        if (!isxdigit((unsigned char)(*at)[i])) return false;
        text[i] = (*at)[i];
    }
    *at += digits;
    *value = (uint32_t)strtoul(text, NULL, 16);
    return true;
}

static char *put_utf8(char *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more--) *out++ = (char)(0x80 | (point >> 6 * more & 0x3F));
    return out;
}

/* What follows a backslash. It never writes more bytes than it reads. NULL if it is malformed. */
static char *take_escape(const char **at, char *out)
{
    char letter = **at;
    if (!letter) return NULL;
    ++*at;
    int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (!digits) {
        *out = (char)(letter == 'n' ? '\n' : letter == 't' ? '\t' : letter == 'r' ? '\r' : letter);
        return out + 1;
    }
    uint32_t point, low;
    if (!take_hex(at, digits, &point)) return NULL;
    if (point >> 10 == 0x36 && strncmp(*at, "\\u", 2) == 0) { /* JSON's surrogate pairs */
        *at += 2;
        if (!take_hex(at, 4, &low) || low >> 10 != 0x37) return NULL;
        point = 0x10000 + ((point & 0x3FF) << 10) + (low & 0x3FF);
    }
    return point && point <= 0x10FFFF && point >> 11 != 0x1B ? put_utf8(out, point) : NULL;
}

static bool take_string(const char **at, char *out)
{
    if (!take(at, '\'') && !take(at, '"')) return false;
    char quote = (*at)[-1];
    while (out && **at && **at != quote) {
        char c = *(*at)++;
        if (c == '\\')
            out = take_escape(at, out);
        else
            *out++ = c;
    }
    if (out) *out = '\0';
    return out && take(at, quote);
}

/* A number, in quotes or not, and its colon. */
static bool take_key(const char **at, size_t *index)
{
    bool quoted = take(at, '\'') || take(at, '"');
    char quote = (*at)[-1], *end;
    if (!isdigit((unsigned char)**at)) return false;
    *index = strtoul(*at, &end, 10);
    *at = end;
    return (!quoted || take(at, quote)) && take(at, ':');
}

static ingot_status parse(class_names *names, const char *at, char *scratch, ingot_error *error)
{
    bool keyed = take(&at, '{'), well_formed = keyed || take(&at, '[');
    char close = keyed ? '}' : ']';
    for (size_t room = 0; well_formed;) {
        if (take(&at, close)) break;
        size_t index = names->count;
        well_formed =
            (!keyed || take_key(&at, &index)) && index < MAX_CLASSES && take_string(&at, scratch);
        if (well_formed && !put_name(names, &room, index, scratch)) return NO_MEMORY(error);
        well_formed = well_formed && (take(&at, ',') || *at == close);
    }
    if (well_formed && take(&at, '\0')) return INGOT_OK;
    return FAIL(error, INGOT_INVALID_FILE, "not a dict or a list of names");
}

ingot_status ig_vision_parse_names(class_names *names, const char *literal, ingot_error *error)
{
    char *scratch = malloc(strlen(literal) + 1);
    if (!scratch) return NO_MEMORY(error);
    class_names fresh = {0};
    ingot_status status = parse(&fresh, literal, scratch, error);
    free(scratch);
    return adopt(names, &fresh, status);
}
