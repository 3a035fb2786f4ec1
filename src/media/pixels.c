#include "media/pixels.h"

#include "base/sizes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SIDE = 1 << 24, BAND_ROWS = 32 };

ingot_status ig_check_picture_size(int64_t width, int64_t height, int64_t max_pixels,
                                   ingot_error *error)
{
    if (width <= 0 || height <= 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the picture is damaged: its size is %" PRId64 " x %" PRId64, width, height);
    bool too_long = width > LONGEST_SIDE || height > LONGEST_SIDE;
    if (!too_long && width * height <= max_pixels) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "the picture is oversized: %" PRId64 " x %" PRId64
                   " is over the limit of %" PRId64 " pixels%s",
                   width, height, too_long ? LONGEST_SIDE : max_pixels, too_long ? " a side" : "");
}

ingot_status ig_picture_reserve_channels(ig_picture *picture, int64_t width, int64_t height,
                                         int channels, int64_t max_pixels, ingot_error *error)
{
    IG_TRY(ig_check_picture_size(width, height, max_pixels, error));
    size_t size = (size_t)(width * height * channels);
    if (size > picture->capacity) {
        /* Room that is not written costs nothing, but each outgrown buffer leaves a hole that does.
         */
        size = (size_t)ig_max((int64_t)size, 2 * (int64_t)picture->capacity);
        ig_picture_free(picture);
        if (!(picture->pixels = malloc(size))) return IG_NO_MEMORY(error);
        picture->capacity = size;
    }
    picture->width = (int)width;
    picture->height = (int)height;
    return INGOT_OK;
}

ingot_status ig_picture_reserve(ig_picture *picture, int64_t width, int64_t height,
                                int64_t max_pixels, ingot_error *error)
{
    return ig_picture_reserve_channels(picture, width, height, 3, max_pixels, error);
}

void ig_picture_free(ig_picture *picture)
{
    free(picture->pixels);
    *picture = (ig_picture){0};
}

void ig_picture_flatten(ig_picture *picture)
{
    size_t count = (size_t)picture->width * picture->height;
    const uint8_t *from = picture->pixels;
    uint8_t *to = picture->pixels;
    for (size_t i = 0; i < count; i++, from += 4, to += 3) {
        unsigned alpha = from[3];
        for (int c = 0; c < 3; c++) to[c] = 255 - ((255 - from[c]) * alpha + 127) / 255;
    }
}

void ig_picture_turn_size(ig_picture *picture, ig_turn turn)
{
    if (!turn.transposed) return;
    int width = picture->width;
    picture->width = picture->height;
    picture->height = width;
}

static void copy_pixels(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, size_t from_step,
                        int count)
{
    if (to_step == 3 && from_step == 3)
        memcpy(to, from, (size_t)count * 3);
    else
        for (int i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, 3);
}

void ig_picture_place_rows(ig_picture *picture, ig_turn turn, const uint8_t *rows, size_t stride,
                           int first, int count)
{
    ptrdiff_t line = (ptrdiff_t)ig_picture_stride(picture);
    ptrdiff_t across = turn.mirror_x ? -3 : 3, down = turn.mirror_y ? -line : line;
    uint8_t *origin = picture->pixels + (turn.mirror_x ? line - 3 : 0) +
                      (turn.mirror_y ? line * (picture->height - 1) : 0);
    if (!turn.transposed) {
        for (int y = 0; y < count; y++)
            copy_pixels(origin + (first + y) * down, across, rows + y * stride, 3, picture->width);
        return;
    }
    /* A band at a time, so that the rows being read stay in the cache. */
    for (int y = 0; y < count; y += BAND_ROWS)
        for (int x = 0; x < picture->height; x++)
            copy_pixels(origin + x * down + (first + y) * across, across, rows + y * stride + x * 3,
                        stride, (int)ig_min(BAND_ROWS, count - y));
}

ingot_status ig_picture_turn(ig_picture *picture, ig_turn turn, ingot_error *error)
{
    if (ig_turn_is_none(turn)) return INGOT_OK;
    size_t stride = ig_picture_stride(picture);
    int height = picture->height;
    uint8_t *stored = malloc(stride * height);
    if (!stored) return IG_NO_MEMORY(error);
    memcpy(stored, picture->pixels, stride * height);
    ig_picture_turn_size(picture, turn);
    ig_picture_place_rows(picture, turn, stored, stride, 0, height);
    free(stored);
    return INGOT_OK;
}
