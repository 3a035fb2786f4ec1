#include "unit/engine/support.h"

static int64_t plan(ig_block *blocks, size_t count)
{
    int64_t total;
    OK(ig_plan_memory(blocks, count, &total, &err));
    return total;
}

static void assert_sound(const ig_block *blocks, size_t count, int64_t total)
{
    for (const ig_block *a = blocks; a < blocks + count; a++) {
        assert_true(a->offset % IG_DEVICE_ALIGNMENT == 0 && a->offset + a->bytes <= total);
        for (const ig_block *b = a + 1; b < blocks + count && b->first <= a->last; b++)
            assert_true(!a->bytes || !b->bytes || a->offset + a->bytes <= b->offset ||
                        b->offset + b->bytes <= a->offset);
    }
}

static void a_long_chain_takes_two_blocks(void **state)
{
    (void)state;
    enum { COUNT = 200000 };
    ig_block *blocks = kit_need(calloc(COUNT, sizeof *blocks));
    for (int i = 0; i < COUNT; i++) blocks[i] = (ig_block){1000, i, i + 1, -1};
    assert_int_equal(plan(blocks, COUNT), 2048);
    assert_sound(blocks, COUNT, 2048);
    free(blocks);
}

static void small_blocks_share_a_dead_large_one(void **state)
{
    (void)state;
    ig_block blocks[] = {{4096, 0, 1, 0}, {512, 1, 4, 0}, {2048, 2, 3, 0}, {2048, 3, 4, 0}};
    assert_int_equal(plan(blocks, IG_COUNT(blocks)), 4096 + 512);
    assert_sound(blocks, IG_COUNT(blocks), 4096 + 512);
}

static void live_blocks_never_overlap(void **state)
{
    (void)state;
    enum { COUNT = 1500 };
    static ig_block blocks[COUNT];
    static const int longest_lives[] = {1, 3, 40, 100000};
    unsigned seed = 1;
    for (size_t round = 0; round < IG_COUNT(longest_lives); round++) {
        for (int i = 0, step = 0; i < COUNT; i++) {
            step += rand_r(&seed) % 2;
            int64_t bytes = rand_r(&seed) % 8 ? rand_r(&seed) % 100000 : 0;
            blocks[i] = (ig_block){bytes, step, step + rand_r(&seed) % longest_lives[round], -1};
        }
        assert_sound(blocks, COUNT, plan(blocks, COUNT));
    }
}

static void sizes_beyond_any_address_are_refused(void **state)
{
    (void)state;
    int64_t total;
    ig_block huge[] = {{INT64_MAX, 0, 0, 0}}, overflowed[] = {{IG_DIM_OVERFLOW, 0, 0, 0}};
    FAILS(ig_plan_memory(huge, 1, &total, &err), INGOT_OUT_OF_MEMORY, "too large");
    FAILS(ig_plan_memory(overflowed, 1, &total, &err), INGOT_OUT_OF_MEMORY, "too large");
    assert_int_equal(plan(NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_chain_takes_two_blocks),
        cmocka_unit_test(small_blocks_share_a_dead_large_one),
        cmocka_unit_test(live_blocks_never_overlap),
        cmocka_unit_test(sizes_beyond_any_address_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
