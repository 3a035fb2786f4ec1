#include "import/plain_text.h"

#include <stdlib.h>
#include <string.h>

enum { DOS_END_OF_FILE = 0x1A };

static bool starts_with(ig_bytes file, const char *mark)
{
    return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

ingot_status ig_plain_text_open(ig_bytes file, ig_plain_text *text, ingot_error *error)
{
    size_t mark = starts_with(file, "\xef\xbb\xbf") ? 3 : 0;
    *text = (ig_plain_text){(const char *)file.data + mark, file.size - mark, NULL};
    bool big_endian = starts_with(file, "\xfe\xff");
    if (big_endian || starts_with(file, "\xff\xfe")) {
        text->size = file.size / 2 - 1;
        text->data = text->copy = malloc(text->size + 1);
        if (!text->copy) return IG_NO_MEMORY(error);
        const uint8_t *unit = (const uint8_t *)file.data + 2;
        for (size_t i = 0; i < text->size; i++, unit += 2)
            text->copy[i] =
                (char)(unit[!big_endian] || unit[big_endian] > 0x7F ? '?' : unit[big_endian]);
    }
    if (text->size && text->data[text->size - 1] == DOS_END_OF_FILE) text->size--;
    return INGOT_OK;
}

void ig_plain_text_close(ig_plain_text *text)
{
    free(text->copy);
}
