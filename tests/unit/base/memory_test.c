/* Arenas, texts, errors and sizes. */
#include "base/arena.h"
#include "base/sizes.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void an_arena_gives_zeroed_aligned_memory(void **state)
{
    (void)state;
    ig_arena arena = {0};
    for (size_t size = 0; size < 300000; size = 3 * size + 1) {
        char *bytes = ig_arena_array(&arena, size, 1);
        assert_non_null(bytes);
        assert_int_equal((uintptr_t)bytes % 16, 0);
        for (size_t i = 0; i < size; i++) assert_int_equal(bytes[i]++, 0);
    }
    assert_null(ig_arena_array(&arena, SIZE_MAX / 2, 4));
    assert_string_equal(ig_arena_string(&arena, "abcdef", 3), "abc");
    ig_arena_free(&arena);
}

static void a_growing_array_keeps_its_items(void **state)
{
    (void)state;
    ig_arena arena = {0};
    int *items = NULL;
    for (int i = 0; i < 10000; i++) {
        items = ig_arena_grow(&arena, items, i, sizeof *items);
        items[i] = i;
        *IG_ARENA_NEW(&arena, int, 1) = -1;
    }
    for (int i = 0; i < 10000; i++) assert_int_equal(items[i], i);
    ig_arena_free(&arena);
}

static void a_text_grows_and_remembers_failure(void **state)
{
    (void)state;
    ig_text text = {0};
    assert_string_equal(ig_text_string(&text), "");
    for (int i = 0; i < 1000; i++) ig_text_printf(&text, "%03d,", i);
    assert_string_equal(ig_text_string(&text) + 3992, "998,999,");
    ig_text_append(&text, "", SIZE_MAX / 2);
    ig_text_printf(&text, "more");
    assert_true(text.failed);
    assert_int_equal(text.size, 4000);
    ig_text_free(&text);
}

static void an_error_gains_context_and_is_cut_between_characters(void **state)
{
    (void)state;
    ingot_error error;
    assert_int_equal(IG_FAIL(&error, INGOT_IO_ERROR, "cause %d", 1), INGOT_IO_ERROR);
    ig_error_prefix(&error, "file '%s'", "a");
    ig_error_append(&error, "; try again");
    assert_string_equal(error.message, "file 'a': cause 1; try again");
    for (int i = 0; i < 2000; i++) ig_error_append(&error, "%s%s", i ? "" : "x", "€€");
    assert_string_equal(error.message + strlen(error.message) - strlen("€..."), "€...");
    assert_int_equal(error.status, INGOT_IO_ERROR);
}

static void sizes_are_checked(void **state)
{
    (void)state;
    int64_t product;
    assert_true(ig_checked_product((int64_t[]){2, 3, 7}, 3, &product));
    assert_int_equal(product, 42);
    assert_false(ig_checked_product((int64_t[]){INT64_MAX, 2}, 2, &product));
    assert_false(ig_checked_product((int64_t[]){-1, -1}, 2, &product));
    assert_int_equal(ig_ceil_div(INT64_MAX, 2), INT64_C(1) << 62);
    assert_int_equal(ig_round_up(65, 64), 128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_gives_zeroed_aligned_memory),
        cmocka_unit_test(a_growing_array_keeps_its_items),
        cmocka_unit_test(a_text_grows_and_remembers_failure),
        cmocka_unit_test(an_error_gains_context_and_is_cut_between_characters),
        cmocka_unit_test(sizes_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
