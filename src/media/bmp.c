#include "media/formats.h"

#include <string.h>

enum { FILE_HEADER = 14, OS2_HEADER = 12, INFO_HEADER = 40, HEADER_WITH_ALPHA = 56 };
enum { PLAIN = 0, RUNS_8 = 1, RUNS_4 = 2, BIT_FIELDS = 3, ALPHA_BIT_FIELDS = 6 };
enum { END_OF_ROW, END_OF_PICTURE, JUMP };

typedef struct {
    int64_t width, height;
    bool top_down;
    unsigned bits, compression;
    uint32_t masks[4]; /* red, green, blue, alpha */
    const uint8_t *palette;
    size_t palette_count, palette_step;
    const uint8_t *data;
    size_t data_size;
} bitmap;

static bool has_runs(const bitmap *bmp)
{
    return bmp->compression == RUNS_8 || bmp->compression == RUNS_4;
}

static size_t row_size(const bitmap *bmp)
{
    return ((size_t)bmp->width * bmp->bits + 31) / 32 * 4;
}

static ingot_status check_coding(const bitmap *bmp, ingot_error *error)
{
    unsigned bits = bmp->bits;
    bool known;
    switch (bmp->compression) {
    case PLAIN: known = bits == 24 || (bits <= 32 && __builtin_popcount(bits) == 1); break;
    case RUNS_8: known = bits == 8; break;
    case RUNS_4: known = bits == 4; break;
    case BIT_FIELDS:
    case ALPHA_BIT_FIELDS: known = bits == 16 || bits == 32; break;
    default: known = false;
    }
    if (known) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "Ingot does not read BMP files with %u bits a pixel and compression %u", bits,
                   bmp->compression);
}

static ingot_status read_masks(ig_encoded file, size_t header_size, bitmap *bmp, ingot_error *error)
{
    if (bmp->compression != BIT_FIELDS && bmp->compression != ALPHA_BIT_FIELDS) {
        int bits = bmp->bits == 16 ? 5 : 8;
        for (int c = 0; c < 3; c++) bmp->masks[c] = ((1u << bits) - 1) << (2 - c) * bits;
        return INGOT_OK;
    }
    size_t count = header_size >= HEADER_WITH_ALPHA || bmp->compression == ALPHA_BIT_FIELDS ? 4 : 3;
    size_t start = FILE_HEADER + INFO_HEADER;
    if (file.size < start + 4 * count) return IG_TRUNCATED(error, "BMP");
    for (size_t c = 0; c < count; c++)
        bmp->masks[c] = ig_little_endian(file.bytes + start + 4 * c, 4);
    return INGOT_OK;
}

static ingot_status read_header(ig_encoded file, bitmap *bmp, ingot_error *error)
{
    const uint8_t *header = file.bytes + FILE_HEADER;
    size_t header_size = ig_little_endian(header, 4), start = ig_little_endian(file.bytes + 10, 4);
    if (file.size < FILE_HEADER + header_size || file.size < start)
        return IG_TRUNCATED(error, "BMP");
    if (start < FILE_HEADER + header_size)
        return IG_DAMAGED(error, "BMP", "its pixels start within its header");
    bool os2 = header_size == OS2_HEADER;
    size_t side = os2 ? 2 : 4;
    int64_t height = (int32_t)ig_little_endian(header + 4 + side, side);
    *bmp = (bitmap){
        .width = (int32_t)ig_little_endian(header + 4, side),
        .height = height < 0 ? -height : height,
        .top_down = height < 0,
        .bits = ig_little_endian(header + 6 + 2 * side, 2),
        .compression = os2 ? PLAIN : ig_little_endian(header + 16, 4),
        .palette = header + header_size,
        .palette_step = os2 ? 3 : 4,
        .data = file.bytes + start,
        .data_size = file.size - start,
    };
    bmp->palette_count = (size_t)(bmp->data - bmp->palette) / bmp->palette_step;
    IG_TRY(check_coding(bmp, error));
    return read_masks(file, header_size, bmp, error);
}

static uint8_t *row_of(const bitmap *bmp, ig_picture *picture, int64_t y, int channels)
{
    return picture->pixels + (bmp->top_down ? y : bmp->height - 1 - y) * bmp->width * channels;
}

/* Paints the colour that entry `at` of some packed indices names. */
static ingot_status paint(const bitmap *bmp, const uint8_t *indices, size_t at, uint8_t *pixel,
                          ingot_error *error)
{
    size_t bit = at * bmp->bits;
    size_t index = indices[bit / 8] >> (8 - bmp->bits - bit % 8) & ((1u << bmp->bits) - 1);
    if (index >= bmp->palette_count)
        return IG_DAMAGED(error, "BMP", "a colour is not in its palette");
    for (int c = 0; c < 3; c++) pixel[c] = bmp->palette[index * bmp->palette_step + 2 - c];
    return INGOT_OK;
}

static ingot_status read_indexed(const bitmap *bmp, ig_picture *picture, ingot_error *error)
{
    for (int64_t y = 0; y < bmp->height; y++) {
        uint8_t *row = row_of(bmp, picture, y, 3);
        for (int64_t x = 0; x < bmp->width; x++)
            IG_TRY(paint(bmp, bmp->data + y * row_size(bmp), x, row + 3 * x, error));
    }
    return INGOT_OK;
}

/* Pixels that the runs skip are transparent. Some encoders code a row's padding too. */
static ingot_status read_runs(const bitmap *bmp, ig_picture *picture, ingot_error *error)
{
    memset(picture->pixels, 255, ig_picture_stride(picture) * picture->height);
    const uint8_t *at = bmp->data, *end = at + bmp->data_size;
    for (int64_t x = 0, y = 0; y < bmp->height;) {
        if (end - at < 2) return IG_TRUNCATED(error, "BMP");
        unsigned repeats = at[0], code = at[1];
        if (!repeats && code == END_OF_PICTURE) break;
        const uint8_t *after = at + 2;
        size_t operands = repeats ? 0 : code == JUMP ? 2 : (code * bmp->bits + 15) / 16 * 2;
        if ((size_t)(end - after) < operands) return IG_TRUNCATED(error, "BMP");
        if (!repeats && code <= JUMP) {
            x = code == JUMP ? x + after[0] : 0;
            y += code == JUMP ? after[1] : 1;
        } else {
            uint8_t *row = row_of(bmp, picture, y, 3);
            for (unsigned i = 0; i < (repeats ? repeats : code) && x < bmp->width; i++, x++)
                IG_TRY(paint(bmp, repeats ? at + 1 : after, repeats ? i % (8 / bmp->bits) : i,
                             row + 3 * x, error));
        }
        at = after + operands;
    }
    return INGOT_OK;
}

static uint8_t channel_of(uint32_t pixel, uint32_t mask)
{
    if (!mask) return 0;
    int shift = __builtin_ctz(mask);
    uint64_t value = (pixel & mask) >> shift, most = mask >> shift;
    return most == 255 ? value : (value * 255 + most / 2) / most;
}

/* Many programs declare an alpha channel and leave it at zero. */
static bool uses_alpha(const bitmap *bmp)
{
    size_t step = bmp->bits / 8;
    for (int64_t y = 0; bmp->masks[3] && y < bmp->height; y++)
        for (int64_t x = 0; x < bmp->width; x++)
            if (ig_little_endian(bmp->data + y * row_size(bmp) + x * step, step) & bmp->masks[3])
                return true;
    return false;
}

static void read_direct(const bitmap *bmp, int channels, ig_picture *picture)
{
    size_t step = bmp->bits / 8;
    for (int64_t y = 0; y < bmp->height; y++) {
        const uint8_t *from = bmp->data + y * row_size(bmp);
        uint8_t *to = row_of(bmp, picture, y, channels);
        if (bmp->bits == 24) {
            for (int64_t x = bmp->width; x--; from += 3, to += 3)
                to[0] = from[2], to[1] = from[1], to[2] = from[0];
            continue;
        }
        for (int64_t x = 0; x < bmp->width; x++, from += step) {
            uint32_t pixel = ig_little_endian(from, step);
            for (int c = 0; c < channels; c++) *to++ = channel_of(pixel, bmp->masks[c]);
        }
    }
    if (channels == 4) ig_picture_flatten(picture);
}

ingot_status ig_bmp_decode(ig_encoded file, ig_picture *picture, ingot_error *error)
{
    bitmap bmp;
    IG_TRY(read_header(file, &bmp, error));
    IG_TRY(ig_check_picture_size(bmp.width, bmp.height, file.max_pixels, error));
    if (!has_runs(&bmp) && bmp.data_size < row_size(&bmp) * bmp.height)
        return IG_TRUNCATED(error, "BMP");
    int channels = uses_alpha(&bmp) ? 4 : 3;
    IG_TRY(ig_picture_reserve_channels(picture, bmp.width, bmp.height, channels, file.max_pixels,
                                       error));
    if (has_runs(&bmp)) return read_runs(&bmp, picture, error);
    if (bmp.bits <= 8) return read_indexed(&bmp, picture, error);
    read_direct(&bmp, channels, picture);
    return INGOT_OK;
}
