#include "media/utf8.h"

/* By the number of bytes after the first. */
static const uint32_t SMALLEST[] = {0, 0x80, 0x800, 0x10000};
static const uint8_t LEAD[] = {0, 0xC0, 0xE0, 0xF0};

uint32_t ig_utf8_next(const char **at, const char *end)
{
    uint8_t first = (uint8_t) * (*at)++;
    if (first < 0x80) return first;
    int more = first >= LEAD[3] ? 3 : first >= LEAD[2] ? 2 : 1;
    if (first < LEAD[1] || end - *at < more) return IG_NOT_UTF8;
    uint32_t character = first - LEAD[more];
    for (int i = 0; i < more; i++) {
        if (((*at)[i] & 0xC0) != 0x80) return IG_NOT_UTF8;
        character = character << 6 | ((*at)[i] & 0x3F);
    }
    bool surrogate = character >= 0xD800 && character < 0xE000;
    if (character < SMALLEST[more] || character > 0x10FFFF || surrogate) return IG_NOT_UTF8;
    *at += more;
    return character;
}

void ig_utf8_append(ig_text *text, uint32_t character)
{
    int more = 3;
    while (more > 0 && character < SMALLEST[more]) more--;
    uint8_t bytes[4] = {LEAD[more] | character >> 6 * more};
    for (int i = 1; i <= more; i++) bytes[i] = 0x80 | (character >> 6 * (more - i) & 0x3F);
    ig_text_append(text, bytes, more + 1);
}
