#include "media/formats.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png, (void)message;
}

static void fail_to_read(png_structp png, png_const_charp message)
{
    (void)IG_DAMAGED(png_get_error_ptr(png), "PNG", message);
    png_longjmp(png, 1);
}

static void take_bytes(png_structp png, png_bytep to, size_t size)
{
    ig_encoded *rest = png_get_io_ptr(png);
    if (size > rest->size) {
        (void)IG_TRUNCATED(png_get_error_ptr(png), "PNG");
        png_longjmp(png, 1);
    }
    memcpy(to, rest->bytes, size);
    rest->bytes += size;
    rest->size -= size;
}

static ingot_status read_picture(png_structp png, png_infop info, int64_t max_pixels,
                                 ig_picture *picture, ingot_error *error)
{
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours gives the clearer error */
    png_read_info(png, info);
    bool alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) ||
                 png_get_valid(png, info, PNG_INFO_tRNS);
    int channels = alpha ? 4 : 3;
    IG_TRY(ig_picture_reserve_channels(picture, png_get_image_width(png, info),
                                       png_get_image_height(png, info), channels, max_pixels,
                                       error));
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t stride = (size_t)picture->width * channels;
    if (png_get_rowbytes(png, info) != stride) png_error(png, "its channels do not fit its type");
    while (passes--)
        for (int y = 0; y < picture->height; y++)
            png_read_row(png, picture->pixels + y * stride, NULL);
    png_read_end(png, info);
    if (alpha) ig_picture_flatten(picture);

    png_bytep exif;
    png_uint_32 exif_size;
    if (!png_get_eXIf_1(png, info, &exif_size, &exif)) return INGOT_OK;
    return ig_picture_turn(picture, ig_exif_turn(exif, exif_size), error);
}

static ingot_status try_read(png_structp png, png_infop info, ig_encoded *rest, ig_picture *picture,
                             ingot_error *error)
{
    if (setjmp(png_jmpbuf(png))) return INGOT_INVALID_FILE;
    png_set_read_fn(png, rest, take_bytes);
    return read_picture(png, info, rest->max_pixels, picture, error);
}

ingot_status ig_png_decode(ig_encoded file, ig_picture *picture, ingot_error *error)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, error, fail_to_read, ignore_warning);
    png_infop info = png_create_info_struct(png);
    ingot_status status = info ? try_read(png, info, &file, picture, error) : IG_NO_MEMORY(error);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

static void fail_to_write(png_structp png, png_const_charp message)
{
    ig_error_set(png_get_error_ptr(png), INGOT_UNSUPPORTED, "%s", message);
    png_longjmp(png, 1);
}

static void give_bytes(png_structp png, png_bytep bytes, size_t size)
{
    ig_text_append(png_get_io_ptr(png), bytes, size);
}

static void flush_nothing(png_structp png)
{
    (void)png;
}

static void write_pixels(png_structp png, png_infop info, const uint8_t *pixels, int width,
                         int height, int channels)
{
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, width, height, 8,
                 channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    /* One filter and runs alone: several times quicker than the defaults, and little larger. */
    png_set_filter(png, 0, PNG_FILTER_UP);
    png_set_compression_level(png, Z_BEST_SPEED);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    for (int y = 0; y < height; y++) png_write_row(png, pixels + (size_t)y * width * channels);
    png_write_end(png, NULL);
}

static ingot_status try_write(png_structp png, png_infop info, const uint8_t *pixels, int width,
                              int height, int channels)
{
    if (setjmp(png_jmpbuf(png))) return INGOT_UNSUPPORTED;
    write_pixels(png, info, pixels, width, height, channels);
    return INGOT_OK;
}

ingot_status ig_png_encode(const uint8_t *pixels, int width, int height, int channels, ig_text *out,
                           ingot_error *error)
{
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, error, fail_to_write, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, out, give_bytes, flush_nothing);
    ingot_status status =
        info ? try_write(png, info, pixels, width, height, channels) : IG_NO_MEMORY(error);
    png_destroy_write_struct(&png, &info);
    return status;
}
