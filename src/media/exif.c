#include "media/formats.h"

#include <string.h>

enum { ORIENTATION_TAG = 0x112, LONG_TYPE = 4, ENTRY_SIZE = 12 };

static const ig_turn ORIENTATIONS[] = {
    [2] = {.mirror_x = true},
    [3] = {.mirror_x = true, .mirror_y = true},
    [4] = {.mirror_y = true},
    [5] = {.transposed = true},
    [6] = {.transposed = true, .mirror_x = true},
    [7] = {.transposed = true, .mirror_x = true, .mirror_y = true},
    [8] = {.transposed = true, .mirror_y = true},
};

/* 0 if there is none. */
static uint64_t find_orientation(const uint8_t *tiff, size_t size)
{
    if (size < 8 || (memcmp(tiff, "II*\0", 4) != 0 && memcmp(tiff, "MM\0*", 4) != 0)) return 0;
    uint64_t (*number)(const uint8_t *, size_t) = tiff[0] == 'I' ? ig_little_endian : ig_big_endian;
    uint64_t at = number(tiff + 4, 4);
    if (at + 2 > size) return 0;
    uint64_t count = number(tiff + at, 2);
    for (at += 2; count-- && at + ENTRY_SIZE <= size; at += ENTRY_SIZE)
        if (number(tiff + at, 2) == ORIENTATION_TAG)
            return number(tiff + at + 8, number(tiff + at + 2, 2) == LONG_TYPE ? 4 : 2);
    return 0;
}

ig_turn ig_exif_turn(const uint8_t *exif, size_t size)
{
    size_t lead = size >= 6 && memcmp(exif, "Exif", 5) == 0 ? 6 : 0;
    uint64_t orientation = find_orientation(exif + lead, size - lead);
    return ORIENTATIONS[orientation < IG_COUNT(ORIENTATIONS) ? orientation : 0];
}
