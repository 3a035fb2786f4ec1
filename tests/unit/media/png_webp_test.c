#include "support.h"

#include <png.h>
#include <webp/encode.h>

typedef struct {
    int type, depth;
    bool interlaced, transparent;
    int orientation;
} recipe;

static void keep_bytes(png_structp png, png_bytep bytes, size_t size)
{
    ig_text_append(png_get_io_ptr(png), bytes, size);
}

static ig_text encode_png(const void *pixels, int width, int height, recipe how)
{
    ig_text file = {0}, exif = {0};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &file, keep_bytes, NULL);
    png_set_IHDR(png, info, width, height, how.depth, how.type, how.interlaced, 0, 0);
    if (how.type == PNG_COLOR_TYPE_PALETTE)
        png_set_PLTE(png, info, (png_color[]){{10, 20, 30}, {200, 100, 0}}, 2);
    if (how.transparent) png_set_tRNS(png, info, (png_byte[]){0}, 1, &(png_color_16){.gray = 7});
    png_write_info(png, info);
    for (int pass = png_set_interlace_handling(png); pass--;)
        for (int y = 0; y < height; y++)
            png_write_row(png, (png_const_bytep)pixels + y * png_get_rowbytes(png, info));
    if (how.orientation) {
        put_exif(&exif, how.orientation, true);
        png_write_chunk(png, (png_const_bytep) "eXIf", (png_bytep)exif.data, exif.size);
    }
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    ig_text_free(&exif);
    return file;
}

static void every_png_type_gives_rgb_over_white(void **state)
{
    (void)state;
    static struct {
        recipe how;
        uint8_t stored[16], rgb[6];
    } cases[] = {
        {{.type = PNG_COLOR_TYPE_GRAY, 1}, {0x40}, {0, 0, 0, 255, 255, 255}},
        {{.type = PNG_COLOR_TYPE_GRAY, 4}, {0x1E}, {17, 17, 17, 238, 238, 238}},
        {{.type = PNG_COLOR_TYPE_GRAY, 8, .transparent = true}, {7, 8}, {255, 255, 255, 8, 8, 8}},
        {{.type = PNG_COLOR_TYPE_GRAY, 16}, {9, 9, 200, 200}, {9, 9, 9, 200, 200, 200}},
        {{.type = PNG_COLOR_TYPE_GA, 8}, {0, 51, 9, 255}, {204, 204, 204, 9, 9, 9}},
        {{.type = PNG_COLOR_TYPE_PALETTE, 2}, {0x10}, {10, 20, 30, 200, 100, 0}},
        {{.type = PNG_COLOR_TYPE_PALETTE, 8, .transparent = true},
         {0, 1},
         {255, 255, 255, 200, 100}},
        {{.type = PNG_COLOR_TYPE_RGB, 16},
         {1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6},
         {1, 2, 3, 4, 5, 6}},
        {{.type = PNG_COLOR_TYPE_RGBA, 8},
         {1, 2, 3, 255, 5, 55, 255, 51},
         {1, 2, 3, 205, 215, 255}},
        {{.type = PNG_COLOR_TYPE_RGBA, 16}, {1, 1, 2, 2, 3, 3, 255, 255}, {1, 2, 3, 255, 255, 255}},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_text file = encode_png(cases[i].stored, 2, 1, cases[i].how);
        assert_decodes_to(bytes_of(&file), &(ig_picture){cases[i].rgb, 2, 1, 0}, 0);
        assert_survives_damage(bytes_of(&file));
        ig_text_free(&file);
    }
}

/* Lossless, in the extended format that can hold EXIF. */
static ig_text encode_webp(const ig_picture *picture, int orientation)
{
    uint8_t *simple;
    size_t size = WebPEncodeLosslessRGB(picture->pixels, picture->width, picture->height,
                                        picture->width * 3, &simple);
    ig_text exif = {0}, file = {0};
    put_exif(&exif, orientation, false);
    PUT(&file, "RIFF");
    put_number(&file, size + 18 + exif.size, 4, false);
    PUT(&file, "WEBPVP8X\x0a\0\0\0\x08\0\0\0");
    put_number(&file, picture->width - 1, 3, false);
    put_number(&file, picture->height - 1, 3, false);
    ig_text_append(&file, simple + 12, size - 12);
    PUT(&file, "EXIF");
    put_number(&file, exif.size, 4, false);
    ig_text_append(&file, exif.data, exif.size);
    ig_text_free(&exif);
    WebPFree(simple);
    return file;
}

static void interlaced_png_and_webp_are_turned_upright(void **state)
{
    (void)state;
    ig_picture stored = make_gradient(11, 35);
    for (int orientation = 1; orientation <= 8; orientation++) {
        ig_picture want = make_upright(&stored, orientation);
        recipe how = {PNG_COLOR_TYPE_RGB, 8, .interlaced = true, .orientation = orientation};
        ig_text files[] = {encode_png(stored.pixels, 11, 35, how),
                           encode_webp(&stored, orientation)};
        for (size_t i = 0; i < IG_COUNT(files); i++) {
            assert_decodes_to(bytes_of(&files[i]), &want, 0);
            if (orientation == 6) assert_survives_damage(bytes_of(&files[i]));
            ig_text_free(&files[i]);
        }
        ig_picture_free(&want);
    }
    ig_picture_free(&stored);
}

static void webp_may_be_lossy_or_transparent(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(64, 48);
    ig_bytes file;
    uint8_t *bytes;
    file.size = WebPEncodeRGB(picture.pixels, 64, 48, 64 * 3, 98, &bytes);
    file.data = bytes;
    assert_decodes_to(file, &picture, 8);
    assert_survives_damage(file);
    WebPFree(bytes);
    ig_picture_free(&picture);

    file.size = WebPEncodeLosslessRGBA((uint8_t[]){1, 2, 3, 255, 5, 55, 255, 51}, 2, 1, 8, &bytes);
    file.data = bytes;
    assert_decodes_to(file, &(ig_picture){(uint8_t[]){1, 2, 3, 205, 215, 255}, 2, 1, 0}, 0);
    WebPFree(bytes);
}

static void written_pngs_keep_every_value(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(33, 21);
    assert_int_equal(ig_picture_write_png("colour.png", &picture, NULL), INGOT_OK);
    ig_text file = read_file("colour.png");
    assert_decodes_to(bytes_of(&file), &picture, 0);
    ig_text_free(&file);

    uint8_t labels[] = {0, 1, 2, 255, 4, 5}, got[sizeof labels];
    assert_int_equal(ig_mask_write_png("mask.png", labels, 3, 2, NULL), INGOT_OK);
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_file(&image, "mask.png"));
    assert_true(image.format == PNG_FORMAT_GRAY && image.width == 3 && image.height == 2);
    assert_true(png_image_finish_read(&image, NULL, got, 0, NULL));
    assert_memory_equal(got, labels, sizeof labels);

    ingot_error error;
    assert_int_equal(ig_picture_write_png("absent/a.png", &picture, &error), INGOT_IO_ERROR);
    assert_says(&error, "cannot write 'absent/a.png'");
    ig_picture_free(&picture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_png_type_gives_rgb_over_white),
        cmocka_unit_test(interlaced_png_and_webp_are_turned_upright),
        cmocka_unit_test(webp_may_be_lossy_or_transparent),
        cmocka_unit_test(written_pngs_keep_every_value),
    };
    return RUN_TESTS(tests);
}
