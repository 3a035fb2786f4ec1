#include "import/weights/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool require(ig_json *json, bool condition)
{
    if (!condition && json->status == INGOT_OK) json->status = INGOT_INVALID_FILE;
    return json->status == INGOT_OK;
}

bool ig_json_ends(ig_json *json)
{
    while (json->at < json->end && isspace((unsigned char)*json->at)) json->at++;
    return json->at == json->end;
}

bool ig_json_take(ig_json *json, const char *text)
{
    size_t length = strlen(text);
    if (json->status != INGOT_OK || ig_json_ends(json) || (size_t)(json->end - json->at) < length ||
        memcmp(json->at, text, length) != 0)
        return false;
    json->at += length;
    return true;
}

bool ig_json_next(ig_json *json, const char *brackets, bool first)
{
    if (first) require(json, ig_json_take(json, (char[]){brackets[0], 0}));
    if (ig_json_take(json, brackets + 1)) return false;
    return require(json, first || ig_json_take(json, ","));
}

/* The four digits after "\u". */
static uint32_t read_unit(ig_json *json)
{
    char digits[5] = {0};
    for (int i = 0; i < 4; i++)
        if (require(json, json->at < json->end && isxdigit((unsigned char)*json->at)))
            digits[i] = *json->at++;
    return (uint32_t)strtoul(digits, NULL, 16);
}

static char *put_utf8(char *to, uint32_t character)
{
    static const uint8_t LEADS[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(LEADS[more] | character >> 6 * more);
    while (more-- > 0) *to++ = (char)(0x80 | (character >> 6 * more & 0x3F));
    return to;
}

/* After the backslash. No escape is shorter than what it stands for. */
static char *unescape(ig_json *json, char *to)
{
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    char letter = *json->at++;
    const char *plain = memchr(LETTERS, letter, sizeof LETTERS - 1);
    if (plain) return put_utf8(to, (uint8_t)MEANINGS[plain - LETTERS]);
    if (!require(json, letter == 'u')) return to;
    uint32_t character = read_unit(json);
    if (character >> 10 == 0xD800 >> 10 && require(json, ig_json_take(json, "\\u")))
        character = 0x10000 + ((character & 0x3FF) << 10) + (read_unit(json) & 0x3FF);
    return require(json, character != 0) ? put_utf8(to, character) : to;
}

const char *ig_json_string(ig_json *json)
{
    if (!require(json, ig_json_take(json, "\""))) return "";
    size_t length = 0, left = (size_t)(json->end - json->at);
    while (length < left && json->at[length] != '"') length += json->at[length] == '\\' ? 2 : 1;
    if (!require(json, length < left)) return "";
    char *text = ig_arena_array(json->arena, length + 1, 1), *to = text;
    if (!text) json->status = INGOT_OUT_OF_MEMORY;
    for (const char *close = json->at + length; json->at < close && json->status == INGOT_OK;) {
        char character = *json->at++;
        if (character == '\\')
            to = unescape(json, to);
        else if (require(json, character != '\0'))
            *to++ = character;
    }
    return require(json, ig_json_take(json, "\"")) ? text : "";
}

const char *ig_json_key(ig_json *json)
{
    const char *key = ig_json_string(json);
    return require(json, ig_json_take(json, ":")) ? key : "";
}

int64_t ig_json_count(ig_json *json)
{
    int64_t count = 0;
    require(json, !ig_json_ends(json) && isdigit((unsigned char)*json->at));
    while (json->status == INGOT_OK && json->at < json->end && isdigit((unsigned char)*json->at))
        if (require(json, count < INT64_MAX / 10)) count = count * 10 + (*json->at++ - '0');
    return count;
}
