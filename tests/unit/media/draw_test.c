#include "support.h"

#include "media/draw.h"
#include "media/font.h"

#include <math.h>

enum { GREY = 128 };

static ig_picture make_grey(int width, int height)
{
    ig_picture picture = make_gradient(width, height);
    memset(picture.pixels, GREY, picture.capacity);
    return picture;
}

static bool has_colour(const ig_picture *picture, int x, int y, ig_colour colour)
{
    return memcmp(pixel_of(picture, x, y), &colour, 3) == 0;
}

/* Pixels that are nearly black or white, as only letters are. */
static int count_ink(const ig_picture *picture)
{
    int count = 0;
    for (size_t i = 0; i < picture->capacity; i += 3) {
        int sum = picture->pixels[i] + picture->pixels[i + 1] + picture->pixels[i + 2];
        count += sum < 60 || sum > 705;
    }
    return count;
}

static int ink_of(int side, const ig_drawn_box *boxes, size_t count)
{
    ig_picture picture = make_grey(side, side);
    ig_draw_boxes(&picture, boxes, count);
    int ink = count_ink(&picture);
    ig_picture_free(&picture);
    return ink;
}

static void a_box_is_an_outline_in_its_class_colour(void **state)
{
    (void)state;
    ig_picture picture = make_grey(100, 80);
    ig_draw_boxes(&picture, &(ig_drawn_box){10, 20, 50, 60, 3, NULL}, 1);
    for (int y = 0; y < 80; y++)
        for (int x = 0; x < 100; x++) {
            bool within = x >= 10 && x < 50 && y >= 20 && y < 60;
            bool edge = within && (x == 10 || x == 49 || y == 20 || y == 59);
            assert_true(has_colour(&picture, x, y,
                                   edge ? ig_class_colour(3) : (ig_colour){GREY, GREY, GREY}));
        }
    ig_picture_free(&picture);
}

static void labels_stay_whole_and_grow_with_the_picture(void **state)
{
    (void)state;
    ig_drawn_box middle = {200, 200, 400, 400, 1, "dog 0.87"};
    int ink = ink_of(640, &middle, 1);
    assert_true(ink > 50);
    assert_true(ink_of(1920, &middle, 1) > 4 * ink);
    assert_int_equal(ink_of(640, &(ig_drawn_box){630, -9, 700, 5, 1, "dog 0.87"}, 1), ink);
    assert_int_equal(ink_of(640, &(ig_drawn_box){-9, 639, 5, 700, 1, "dog 0.87"}, 1), ink);
    assert_int_equal(ink_of(640, (ig_drawn_box[]){middle, middle, middle}, 3), 3 * ink);

    ig_picture picture = make_grey(640, 640);
    for (int line = 0; line < 2; line++) ig_draw_caption(&picture, line, 1, "dog 0.87");
    assert_int_equal(count_ink(&picture), 2 * ink);
    ig_picture_free(&picture);
}

static void strange_boxes_and_labels_stay_within_any_picture(void **state)
{
    (void)state;
    char long_label[2000] = {0};
    memset(long_label, 'W', sizeof long_label - 1);
    const char *labels[] = {long_label, "собака 犬 🐕", "\xff\xc3\n\xf0\x9f", "", NULL};
    const float edges[] = {NAN, -INFINITY, 1e30f, 0, 2.5f, 40, -3};
    ig_drawn_box boxes[200];
    for (int i = 0; i < 200; i++)
        boxes[i] = (ig_drawn_box){edges[i % 7],     edges[i / 7 % 7], edges[i / 3 % 7],
                                  edges[i / 2 % 7], i - 100,          labels[i % 5]};
    assert_int_equal(ink_of(1, boxes, 200), 0);
    assert_true(ink_of(700, boxes, 200) > 0);
    for (int i = 0; i < 3; i++) assert_true(ink_of(700, &boxes[i], 1) > 0);
}

static void classes_have_distinct_colours(void **state)
{
    (void)state;
    for (int i = 0; i < 80; i++)
        for (int j = 0; j < i; j++) {
            ig_colour a = ig_class_colour(i), b = ig_class_colour(j);
            int distance = abs(a.red - b.red) + abs(a.green - b.green) + abs(a.blue - b.blue);
            assert_in_range(distance, i - j < 8 ? 60 : 15, 765);
        }
}

static void a_mask_tints_its_regions_alone(void **state)
{
    (void)state;
    ig_picture picture = make_grey(5, 1);
    ig_draw_mask(&picture, (uint8_t[]){0, 7, 7, 7, 0});
    ig_colour colour = ig_class_colour(7);
    assert_true(has_colour(&picture, 0, 0, (ig_colour){GREY, GREY, GREY}));
    assert_true(has_colour(&picture, 1, 0, colour) && has_colour(&picture, 3, 0, colour));
    assert_in_range(pixel_of(&picture, 2, 0)[1], GREY + 1, colour.green - 1);
    ig_picture_free(&picture);
}

static void the_builtin_font_tells_all_ascii_apart(void **state)
{
    (void)state;
    ig_glyph glyphs[96];
    for (int i = 0; i < 96; i++) {
        assert_true(ig_builtin_glyph(i < 95 ? ' ' + i : 0x72AC, 18, &glyphs[i]));
        for (int j = 0; j < i; j++)
            assert_memory_not_equal(glyphs[i].coverage, glyphs[j].coverage,
                                    glyphs[i].width * glyphs[i].height);
    }
    for (int i = 0; i < 96; i++) free(glyphs[i].coverage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_box_is_an_outline_in_its_class_colour),
        cmocka_unit_test(labels_stay_whole_and_grow_with_the_picture),
        cmocka_unit_test(strange_boxes_and_labels_stay_within_any_picture),
        cmocka_unit_test(classes_have_distinct_colours),
        cmocka_unit_test(a_mask_tints_its_regions_alone),
        cmocka_unit_test(the_builtin_font_tells_all_ascii_apart),
    };
    return RUN_TESTS(tests);
}
