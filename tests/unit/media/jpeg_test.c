#include "support.h"

#include <jpeglib.h>

enum { WIDTH = 45, HEIGHT = 37, TOLERANCE = 8 };

typedef struct {
    J_COLOR_SPACE space;
    bool progressive, unmarked, big_endian;
    int orientation;
} recipe;

static void write_rows(j_compress_ptr jpeg, const ig_picture *picture, recipe how)
{
    for (int y = 0; y < HEIGHT; y++) {
        uint8_t inks[WIDTH * 4];
        JSAMPROW row = jpeg->input_components == 4 ? inks : pixel_of(picture, 0, y);
        /* A fifth of black, and the other inks lighter to make up for it. */
        for (int i = 0; i < WIDTH * 4; i++) {
            int light = i % 4 == 3 ? 204 : pixel_of(picture, i / 4, y)[i % 4] * 5 / 4;
            inks[i] = how.unmarked ? 255 - light : light;
        }
        jpeg_write_scanlines(jpeg, &row, 1);
    }
}

static ig_text encode(const ig_picture *picture, recipe how)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    bool inks = how.space == JCS_CMYK || how.space == JCS_YCCK;
    jpeg.image_width = WIDTH;
    jpeg.image_height = HEIGHT;
    jpeg.input_components = inks ? 4 : 3;
    jpeg.in_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    if (how.space) jpeg_set_colorspace(&jpeg, how.space);
    jpeg_set_quality(&jpeg, 98, TRUE);
    if (how.progressive) jpeg_simple_progression(&jpeg);
    if (how.unmarked) jpeg.write_Adobe_marker = FALSE;
    jpeg_start_compress(&jpeg, TRUE);
    ig_text file = {0};
    if (how.orientation) {
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, (const JOCTET *)"XMP first", 9);
        PUT(&file, "Exif\0\0");
        put_exif(&file, how.orientation, how.big_endian);
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, (JOCTET *)file.data, file.size);
        ig_text_free(&file);
    }
    write_rows(&jpeg, picture, how);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    ig_text_append(&file, bytes, size);
    free(bytes);
    return file;
}

static void check(const ig_picture *stored, recipe how, bool damage)
{
    ig_text file = encode(stored, how);
    ig_picture want = make_upright(stored, how.orientation % 9 ? how.orientation : 1);
    assert_decodes_to(bytes_of(&file), &want, TOLERANCE);
    if (damage) assert_survives_damage(bytes_of(&file));
    ig_picture_free(&want);
    ig_text_free(&file);
}

static void every_coding_gives_the_same_colours(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(WIDTH, HEIGHT);
    check(&picture, (recipe){.orientation = 6}, true);
    check(&picture, (recipe){.progressive = true}, true);
    check(&picture, (recipe){.space = JCS_RGB}, false);
    check(&picture, (recipe){.space = JCS_CMYK}, false);
    check(&picture, (recipe){.space = JCS_CMYK, .unmarked = true}, false);
    check(&picture, (recipe){.space = JCS_YCCK, .orientation = 8}, true);
    for (int i = 0; i < WIDTH * HEIGHT * 3; i += 3)
        memset(picture.pixels + i, (picture.pixels[i] + picture.pixels[i + 1]) / 2, 3);
    check(&picture, (recipe){.space = JCS_GRAYSCALE}, false);
    ig_picture_free(&picture);
}

static void every_orientation_is_turned_upright(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(WIDTH, HEIGHT);
    for (int orientation = 1; orientation <= 9; orientation++) /* 9 is none */
        for (int big_endian = 0; big_endian < 2; big_endian++)
            check(&picture, (recipe){.orientation = orientation, .big_endian = big_endian}, false);
    ig_picture_free(&picture);
}

/* The start of a file, then `count` of one byte, then the end marker and more. */
static ig_text with_ending(const ig_text *whole, size_t kept, int count, int byte)
{
    ig_text file = {0};
    ig_text_append(&file, whole->data, kept);
    while (count--) put_number(&file, byte, 1, false);
    PUT(&file, "\xff\xd9 and a trailer");
    return file;
}

static void padding_is_let_pass_but_lost_data_is_not(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(WIDTH, HEIGHT);
    ig_text whole = encode(&picture, (recipe){0});
    size_t end = whole.size - 2;
    ig_text files[] = {with_ending(&whole, end, 500, 0), with_ending(&whole, end, 3, 7),
                       with_ending(&whole, end, 500, 7), with_ending(&whole, end - 100, 0, 0)};
    for (size_t i = 0; i < IG_COUNT(files); i++) {
        if (i < 2)
            assert_decodes_to(bytes_of(&files[i]), &picture, TOLERANCE);
        else
            assert_refused(bytes_of(&files[i]), INGOT_INVALID_FILE, "the JPEG file is damaged");
        ig_text_free(&files[i]);
    }
    assert_refused((ig_bytes){whole.data, end - 100}, INGOT_INVALID_FILE, "JPEG file is truncated");
    ig_text_free(&whole);
    ig_picture_free(&picture);
}

static void written_files_read_back_into_the_same_buffer(void **state)
{
    (void)state;
    ig_picture picture = make_gradient(1200, 900), got = make_gradient(1200, 901);
    const uint8_t *buffer = got.pixels;
    assert_int_equal(ig_picture_write_jpeg("out.png", &picture, 95, NULL), INGOT_OK);
    assert_int_equal(ig_picture_read("out.png", IG_DEFAULT_MAX_PIXELS, &got, NULL), INGOT_OK);
    assert_close(&got, &picture, TOLERANCE);
    assert_ptr_equal(got.pixels, buffer);
    ig_picture_free(&got);
    ig_picture_free(&picture);

    ingot_error error;
    picture = make_gradient(70000, 1);
    assert_int_equal(ig_picture_write_jpeg("wide.jpg", &picture, 95, &error), INGOT_UNSUPPORTED);
    assert_says(&error, "cannot write 'wide.jpg'");
    assert_int_equal(count_files("wide.jpg"), 0);
    ig_picture_free(&picture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_coding_gives_the_same_colours),
        cmocka_unit_test(every_orientation_is_turned_upright),
        cmocka_unit_test(padding_is_let_pass_but_lost_data_is_not),
        cmocka_unit_test(written_files_read_back_into_the_same_buffer),
    };
    return RUN_TESTS(tests);
}
