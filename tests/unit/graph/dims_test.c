#include "support.h"

#include "graph/phrase.h"

#include <string.h>

static ig_dim over(ig_dims *pool, ig_dim a, int64_t divisor)
{
    return ig_dim_div(pool, a, ig_dim_const(pool, divisor));
}

static ig_dim product_of(ig_builder *b, const char *factors)
{
    ig_type type = type_of(b, INGOT_FLOAT32, factors);
    return ig_dim_product(b->dims, type.dims, type.rank);
}

static void equal_polynomials_are_one_handle(void **state)
{
    ig_builder *b = *state;
    ig_dims *p = b->dims;
    ig_dim h = dim_of(b, "H"), w = dim_of(b, "W");
    assert_int_equal(product_of(b, "85 H W"), product_of(b, "W 5 H 17"));
    ig_dim expanded = ig_dim_mul(p, ig_dim_add(p, h, w), ig_dim_sub(p, h, w));
    assert_int_equal(expanded, ig_dim_sub(p, product_of(b, "H H"), product_of(b, "W W")));
    assert_int_equal(ig_dim_sub(p, ig_dim_add(p, h, w), w), h);
    assert_int_equal(ig_dim_sub(p, ig_dim_affine(p, h, 1, 1), h), IG_ONE);
    expect_dim(p, ig_dim_mul(p, ig_dim_affine(p, h, 2, -1), ig_dim_affine(p, w, -1, 3)),
               "-2*H*W + 6*H + W - 3");
}

static void exact_divisions_cancel(void **state)
{
    ig_builder *b = *state;
    ig_dims *p = b->dims;
    expect_dim(p, ig_dim_div(p, product_of(b, "N 3 H"), dim_of(b, "H")), "3*N");
    expect_dim(p, ig_dim_div(p, product_of(b, "N 255 H W"), product_of(b, "3 H W")), "85*N");
    expect_dim(p, ig_dim_div(p, product_of(b, "N C H W"), product_of(b, "N C")), "H*W");
    expect_dim(p, ig_dim_div(p, product_of(b, "N H"), product_of(b, "4 N")), "H/4");
    ig_dim rows = ig_dim_affine(p, dim_of(b, "H"), 1, -2),
           columns = ig_dim_affine(p, dim_of(b, "W"), 2, 2);
    ig_dim area = ig_dim_mul(p, rows, columns);
    assert_int_equal(ig_dim_div(p, area, area), IG_ONE);
    assert_int_equal(ig_dim_div(p, area, columns), rows);
    expect_dim(p, ig_dim_div(p, ig_dim_mul(p, area, product_of(b, "N 6")), area), "6*N");
    assert_int_equal(ig_dim_mod(p, area, rows), IG_ZERO);
    ig_dim maybe_empty = ig_dim_symbol(p, "E", 0, 9);
    assert_int_equal(ig_dim_div(p, ig_dim_mul(p, maybe_empty, rows), maybe_empty), rows);
}

static void constant_divisions_have_one_form(void **state)
{
    ig_builder *b = *state;
    ig_dims *p = b->dims;
    ig_dim h = dim_of(b, "H"), w = dim_of(b, "W"), halved = h;
    expect_dim(p, over(p, ig_dim_add(p, product_of(b, "4 H"), w), 4), "H + W/4");
    expect_dim(p, over(p, ig_dim_affine(p, h, 4, 3), 8), "H/2");
    expect_dim(p, over(p, over(p, h, 2), 3), "H/6");
    for (int i = 0; i < 5; i++)
        halved = ig_dim_affine(p, over(p, ig_dim_affine(p, halved, 1, -1), 2), 1, 1);
    assert_int_equal(halved, ig_dim_ceil_div(p, h, 32));
    expect_dim(p, halved, "(H + 31)/32");
    expect_dim(p, ig_dim_mod(p, ig_dim_affine(p, h, 6, 7), dim_of(b, "3")), "1");
    expect_dim(p, ig_dim_mod(p, ig_dim_affine(p, h, 1, 9), dim_of(b, "7")), "(H + 2)%7");
    expect_dim(p, over(p, dim_of(b, "-7"), 2), "-4");
    expect_dim(p, ig_dim_mod(p, dim_of(b, "-7"), dim_of(b, "2")), "1");
    assert_int_equal(over(p, h, 0), IG_ZERO);
    assert_true(ig_dim_is_multiple(p, ig_dim_affine(p, halved, 32, 8), 8));
    assert_false(ig_dim_is_multiple(p, ig_dim_affine(p, halved, 32, 8), 16));
}

static void min_and_max_are_decided_where_they_can_be(void **state)
{
    ig_builder *b = *state;
    ig_dims *p = b->dims;
    ig_dim h = dim_of(b, "H"), w = dim_of(b, "W"), most = ig_dim_const(p, INT64_MAX);
    assert_int_equal(ig_dim_min(p, h, most), h);
    assert_int_equal(ig_dim_min(p, ig_dim_add(p, h, most), h), h);
    expect_dim(p, ig_dim_max(p, ig_dim_add(p, h, ig_dim_const(p, INT64_MIN)), dim_of(b, "-1")),
               "-1");
    assert_int_equal(ig_dim_max(p, h, ig_dim_affine(p, h, 1, -1)), h);
    assert_int_equal(ig_dim_max(p, over(p, h, 2), h), h);
    assert_int_equal(ig_dim_min(p, ig_dim_min(p, h, w), h), ig_dim_min(p, w, h));
    expect_dim(p, ig_dim_min(p, h, dim_of(b, "5")), "min(H, 5)");
    assert_int_equal(ig_dims_status(p, NULL), INGOT_OK);
}

static void constants_that_overflow_fail_the_pool(void **state)
{
    ig_builder *b = *state;
    ig_dim_affine(b->dims, ig_dim_const(b->dims, INT64_MAX), 2, 0);
    expect_failure(b, "does not fit in 64 bits");
    over(b->dims, ig_dim_const(b->dims, INT64_MIN), -1);
    expect_failure(b, "does not fit in 64 bits");
}

static void large_expressions_stay_small(void **state)
{
    ig_dims *p = ((ig_builder *)*state)->dims;
    enum { SYMBOLS = 70 };
    ig_dim product = IG_ONE, first = ig_dim_symbol(p, "s", 0, IG_SYMBOL_MAX), nested = first;
    for (int i = 1; i < SYMBOLS; i++) {
        product =
            ig_dim_mul(p, product, ig_dim_affine(p, ig_dim_symbol(p, "s", 0, IG_SYMBOL_MAX), 1, 1));
        nested = ig_dim_mod(p, ig_dim_affine(p, nested, 3, 1), ig_dim_affine(p, nested, 2, 5));
    }
    static int64_t values[8192];
    assert_in_range(ig_dims_count(p), 1, IG_COUNT(values));
    assert_in_range(strlen(ig_dim_phrase(p, nested).text), 1, 400);
    assert_int_equal(ig_dim_high(p, product), INT64_MAX);
    assert_true(ig_dim_uses_symbol(p, product, SYMBOLS - 1));
    assert_false(ig_dim_uses_symbol(p, product, 0));
    assert_false(ig_dim_uses_symbol(p, ig_dim_symbol(p, "last", 1, 2), SYMBOLS - 1));
    int64_t symbols[SYMBOLS + 1] = {0, 2, 4, [SYMBOLS - 1] = 6};
    ig_dims_evaluate(p, symbols, values);
    assert_int_equal(values[product], 3 * 5 * 7);
    symbols[1] = symbols[2] = IG_SYMBOL_MAX;
    ig_dims_evaluate(p, symbols, values);
    assert_int_equal(values[product], IG_DIM_OVERFLOW);
}

enum { POINTS = 12, STEPS = 40, FUZZ_SYMBOLS = 4, OPERATIONS = 8 };
#define UNKNOWN INT64_MAX

/* An expression, with what plain arithmetic gives at each point. */
typedef struct {
    ig_dim dim;
    int64_t values[POINTS];
} sample;

static int64_t apply_plainly(int operation, int64_t x, int64_t y)
{
    int64_t remainder = y ? (x % y + y) % y : 0;
    const int64_t results[OPERATIONS] = {
        x + y,     x - y,         x * y,         y ? (x - remainder) / y : 0,
        remainder, x < y ? x : y, x > y ? x : y, x == 1 ? y : y == 1 || x > y ? x : y};
    return results[operation];
}

static sample apply(ig_dims *p, int operation, const sample *x, const sample *y)
{
    static ig_dim (*const calls[OPERATIONS])(ig_dims *, ig_dim, ig_dim) = {
        ig_dim_add, ig_dim_sub, ig_dim_mul, ig_dim_div,
        ig_dim_mod, ig_dim_min, ig_dim_max, ig_dim_broadcast};
    sample result = {.dim = calls[operation](p, x->dim, y->dim)};
    bool divides = calls[operation] == ig_dim_div || calls[operation] == ig_dim_mod;
    for (int i = 0; i < POINTS; i++) {
        int64_t a = x->values[i], b = y->values[i];
        bool small = a > -9999 && a < 9999 && b > -9999 && b < 9999;
        bool may_cancel = divides && b == 0 && !ig_dim_is_const(p, y->dim, NULL);
        result.values[i] = small && !may_cancel ? apply_plainly(operation, a, b) : UNKNOWN;
    }
    return result;
}

static int check_point(const ig_dims *p, const sample *samples, int point)
{
    static int64_t values[1 << 16];
    int64_t symbols[FUZZ_SYMBOLS];
    for (int i = 0; i < FUZZ_SYMBOLS; i++) symbols[i] = samples[i].values[point];
    assert_in_range(ig_dims_count(p), 1, IG_COUNT(values));
    ig_dims_evaluate(p, symbols, values);
    int checked = 0;
    for (const sample *s = samples + 1; s < samples + STEPS; s++) {
        int64_t want = s->values[point], previous = s[-1].values[point];
        if (want == UNKNOWN || previous == UNKNOWN) continue;
        if (values[s->dim] != want || want < ig_dim_low(p, s->dim) || want > ig_dim_high(p, s->dim))
            fail_msg("%s is %ld, not %ld", ig_dim_phrase(p, s->dim).text, (long)values[s->dim],
                     (long)want);
        for (int divisor = 2; divisor < 7; divisor++)
            assert_false(ig_dim_is_multiple(p, s->dim, divisor) && want % divisor);
        assert_false(want > previous && ig_dim_at_most(p, s->dim, s[-1].dim));
        assert_false(want == previous && ig_dim_differs(p, s->dim, s[-1].dim));
        checked++;
    }
    return checked;
}

static void fill_samples(ig_dims *p, sample *samples, uint64_t *seed)
{
    for (int n = 0; n < FUZZ_SYMBOLS; n++) {
        int64_t low = random_below(seed, 3), span = 1 + random_below(seed, 40);
        samples[n].dim = ig_dim_symbol(p, "", low, low + span);
        for (int i = 0; i < POINTS; i++)
            samples[n].values[i] = low + (i < 2 ? i * span : random_below(seed, span));
    }
    for (int n = FUZZ_SYMBOLS; n < STEPS; n++) {
        int64_t number = random_below(seed, 13) - 4;
        sample constant = {.dim = ig_dim_const(p, number)};
        for (int i = 0; i < POINTS; i++) constant.values[i] = number;
        const sample *x = &samples[random_below(seed, 2) ? n - 1 : random_below(seed, n)];
        const sample *y = random_below(seed, 2) ? &constant : &samples[random_below(seed, n)];
        samples[n] = apply(p, (int)random_below(seed, OPERATIONS), x, y);
    }
}

static void simplifying_never_changes_a_value(void **state)
{
    ig_builder *b = *state;
    uint64_t seed = 1;
    int checked = 0;
    for (int round = 0; round < 1500; round++, reset(b)) {
        sample samples[STEPS];
        fill_samples(b->dims, samples, &seed);
        if (!ig_builder_ok(b)) continue;
        for (int point = 0; point < POINTS; point++)
            checked += check_point(b->dims, samples, point);
    }
    assert_in_range(checked, 500000, INT32_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(equal_polynomials_are_one_handle),
        GRAPH_TEST(exact_divisions_cancel),
        GRAPH_TEST(constant_divisions_have_one_form),
        GRAPH_TEST(min_and_max_are_decided_where_they_can_be),
        GRAPH_TEST(constants_that_overflow_fail_the_pool),
        GRAPH_TEST(large_expressions_stay_small),
        GRAPH_TEST(simplifying_never_changes_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
