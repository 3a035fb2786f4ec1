#include "support.h"

#define RED 255, 0, 0
#define GREEN 0, 255, 0
#define BLUE 0, 0, 255
#define WHITE 255, 255, 255
#define PALETTE BYTES("\0\0\xff\0\0\xff\0\0\xff\0\0\0")

typedef struct {
    int header_size, height, bits, compression;
    ig_bytes table, pixels; /* the table is the palette or the masks */
} bitmap;

/* Three pixels wide. */
static ig_text encode_bmp(bitmap bmp)
{
    ig_text file = {0};
    bool os2 = bmp.header_size == 12;
    PUT(&file, "BM\0\0\0\0\0\0\0\0");
    put_number(&file, 14 + (os2 ? 12 : 40) + bmp.table.size, 4, false);
    put_number(&file, bmp.header_size, 4, false);
    put_number(&file, 3, os2 ? 2 : 4, false);
    put_number(&file, bmp.height, os2 ? 2 : 4, false);
    put_number(&file, 1, 2, false);
    put_number(&file, bmp.bits, 2, false);
    for (int i = 0; i < 6 && !os2; i++) put_number(&file, i ? 0 : bmp.compression, 4, false);
    ig_text_append(&file, bmp.table.data, bmp.table.size);
    ig_text_append(&file, bmp.pixels.data, bmp.pixels.size);
    return file;
}

static void every_bmp_coding_is_read(void **state)
{
    (void)state;
    ig_bytes rgba = BYTES("\xff\0\0\0\0\xff\0\0\0\0\xff\0\0\0\0\xff");
    ig_bytes rgb565 = BYTES("\0\xf8\0\0\xe0\x07\0\0\x1f\0\0\0");
    struct {
        bitmap bmp;
        uint8_t rgb[18];
    } cases[] = {
        {{40, 2, 1, 0, PALETTE, BYTES("\x40\0\0\0\xc0\0\0\0")},
         {GREEN, GREEN, RED, RED, GREEN, RED}},
        {{40, 1, 4, 0, PALETTE, BYTES("\x21\0\0\0")}, {BLUE, GREEN, RED}},
        {{40, -2, 8, 0, PALETTE, BYTES("\0\1\2\0\2\2\1\0")}, {RED, GREEN, BLUE, BLUE, BLUE, GREEN}},
        {{12, 1, 8, 0, BYTES("\0\0\xff\0\xff\0"), BYTES("\1\0\1\0")}, {GREEN, RED, GREEN}},
        {{40, 1, 16, 0, {0}, BYTES("\0\x7c\xe0\x03\x1f\0\0\0")}, {RED, GREEN, BLUE}},
        {{40, 1, 16, 3, rgb565, BYTES("\0\xf8\xe0\x07\x1f\0\0\0")}, {RED, GREEN, BLUE}},
        {{40, 1, 24, 0, {0}, BYTES("\3\2\1\6\5\4\t\b\7\0\0\0")}, {1, 2, 3, 4, 5, 6, 7, 8, 9}},
        {{40, 1, 32, 0, {0}, BYTES("\3\2\1\0\6\5\4\1\t\b\7\0")}, {1, 2, 3, 4, 5, 6, 7, 8, 9}},
        {{56, 1, 32, 3, rgba, BYTES("\1\2\3\0\4\5\6\0\7\b\t\0")}, {1, 2, 3, 4, 5, 6, 7, 8, 9}},
        {{56, 1, 32, 3, rgba, BYTES("\1\2\3\xff\4\5\6\0\0\0\0\x33")},
         {1, 2, 3, WHITE, 204, 204, 204}},
        {{40, 2, 8, 1, PALETTE, BYTES("\0\3\0\1\2\0\0\0\0\2\1\0\3\1\0\1")},
         {WHITE, GREEN, GREEN, RED, GREEN, BLUE}},
        {{40, 2, 4, 2, PALETTE, BYTES("\3\x12\0\0\0\3\x20\x10\0\1")},
         {BLUE, RED, GREEN, GREEN, BLUE, GREEN}},
    };
    for (size_t i = 0; i < IG_COUNT(cases); i++) {
        ig_text file = encode_bmp(cases[i].bmp);
        assert_decodes_to(bytes_of(&file),
                          &(ig_picture){cases[i].rgb, 3, abs(cases[i].bmp.height), 0}, 0);
        assert_survives_damage(bytes_of(&file));
        ig_text_free(&file);
    }
}

static void assert_bmp_refused(bitmap bmp, ingot_status status, const char *words)
{
    ig_text file = encode_bmp(bmp);
    assert_refused(bytes_of(&file), status, words);
    ig_text_free(&file);
}

static void bad_bmps_are_explained(void **state)
{
    (void)state;
    ig_bytes row = BYTES("\0\1\3\0");
    assert_bmp_refused((bitmap){40, 1, 8, 0, PALETTE, row}, INGOT_INVALID_FILE,
                       "not in its palette");
    assert_bmp_refused((bitmap){40, 1, 0, 4, {0}, row}, INGOT_UNSUPPORTED, "compression 4");
    assert_bmp_refused((bitmap){40, 0, 24, 0, {0}, row}, INGOT_INVALID_FILE, "its size is 3 x 0");
    assert_bmp_refused((bitmap){40, INT32_MIN, 24, 0, {0}, row}, INGOT_UNSUPPORTED, "oversized");
}

static void ppm_and_pgm_are_read(void **state)
{
    (void)state;
    ig_picture colour = {(uint8_t[]){10, 32, 3, 4, 5, 255}, 2, 1, 0};
    ig_picture grey = {(uint8_t[]){51, 51, 51, WHITE}, 1, 2, 0};
    assert_decodes_to(BYTES("P6 2 1 255\n\n \3\4\5\xff"), &colour, 0);
    assert_decodes_to(BYTES("P6\r\n# 9 9\r\n2 1\r\n255\r\n\n \3\4\5\xff"), &colour, 0);
    assert_decodes_to(BYTES("P3 2 1 255 10 32 3\n4 5 255"), &colour, 0);
    assert_decodes_to(BYTES("P5 1 2 1000\n\0\xc8\x03\xe8"), &grey, 0);
    assert_decodes_to(BYTES("P2 1 2 5 1 5\n"), &grey, 0);
    assert_survives_damage(BYTES("P6 2 1 255\n\n \3\4\5\xff"));
    assert_survives_damage(BYTES("P5 1 2 1000\n\0\xc8\x03\xe8"));
    assert_survives_damage(BYTES("P2 1 2 5 1 5"));
    assert_refused(BYTES("P2 1 1 5 6"), INGOT_INVALID_FILE, "over its maximum");
    assert_refused(BYTES("P5 99999999999999999999 1 5 6"), INGOT_INVALID_FILE, "too large");
    assert_refused(BYTES("P5 20000 20000 255 "), INGOT_UNSUPPORTED,
                   "oversized: 20000 x 20000 is over the limit of 100000000 pixels");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bmp_coding_is_read),
        cmocka_unit_test(bad_bmps_are_explained),
        cmocka_unit_test(ppm_and_pgm_are_read),
    };
    return RUN_TESTS(tests);
}
