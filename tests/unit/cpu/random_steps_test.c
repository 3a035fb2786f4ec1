/* Random steps whose sizes straddle the back end's own tiles, chunks, blocks and patches.
 * $INGOT_TEST_ROUNDS runs more of them. */
#include "rig.h"

#include "base/sizes.h"

#include <math.h>
#include <stdlib.h>

static void for_each_seed(void (*check)(rig *))
{
    const char *rounds = getenv("INGOT_TEST_ROUNDS");
    for (long seed = 0; seed < (rounds ? strtol(rounds, NULL, 10) : 150); seed++) {
        rig r;
        rig_begin(&r, (uint64_t)seed);
        check(&r);
        rig_end(&r);
    }
}

static ingot_dtype float_type(rig *r)
{
    return (ingot_dtype)RIG_PICK(r, INGOT_FLOAT32, INGOT_FLOAT32, INGOT_FLOAT32, INGOT_FLOAT32,
                                 INGOT_FLOAT16, INGOT_BFLOAT16);
}

/* Their product stays under `budget`. */
static void pick_sizes(rig *r, int64_t *sizes, int count, int64_t budget)
{
    int first = (int)rig_between(r, 0, INGOT_MAX_RANK);
    for (int i = 0; i < count; i++) {
        int64_t size = RIG_PICK(r, 1, 2, 3, 5, 7, 8, 13, 16, 33, 64, 130, 300, 1100);
        sizes[(first + i) % count] = size = ig_max(1, ig_min(size, budget));
        budget /= size;
    }
}

static ig_reg load_new(rig *r, ig_expr *e, ingot_dtype dtype, ig_type type)
{
    type.dtype = dtype;
    return ig_expr_load(e, ig_input(&r->b, "x", &type));
}

static ig_reg fetch_new(rig *r, ig_expr *e, const ig_type *domain)
{
    ig_reg at[3];
    int64_t sizes[3];
    pick_sizes(r, sizes, 3, 2000);
    for (int i = 0; i < 3; i++) {
        ingot_dtype type = (ingot_dtype)RIG_PICK(r, INGOT_INT32, INGOT_INT64);
        int64_t kind = rig_between(r, 0, 7);
        at[i] = kind == 0 ? load_new(r, e, type, *domain)
                          : ig_expr_coord(e, type, (int)rig_between(r, 0, domain->rank - 1));
        if (kind == 1) at[i] = ig_expr_with(e, IG_DIV, at[i], 2);
        if (kind == 2) at[i] = ig_expr_with(e, IG_SUB, at[i], 2);
    }
    return ig_expr_fetch(e, rig_input(r, float_type(r), 3, sizes), at);
}

/* An FP32 function of x, which may read more inputs. */
static ig_reg elaborate(rig *r, ig_expr *e, ig_reg x, const ig_type *domain)
{
    ig_reg other;
    switch (rig_between(r, 0, 9)) {
    case 0: return ig_expr_with(e, IG_MAX, x, 0);
    case 1: return ig_expr_binary(e, IG_MUL, x, ig_expr_unary(e, IG_SIGMOID, x));
    case 2:
    case 3:
        other = load_new(r, e, float_type(r), *domain);
        return ig_expr_with(e, IG_MAX, ig_expr_binary(e, IG_ADD, other, x), 0);
    case 4:
        return ig_expr_select(e, load_new(r, e, INGOT_BOOL, *domain), x,
                              ig_expr_with(e, IG_MUL, x, 3));
    case 5:
        other = ig_expr_coord(e, INGOT_FLOAT32, (int)rig_between(r, 0, domain->rank - 1));
        return ig_expr_binary(e, IG_SUB, x, ig_expr_with(e, IG_DIV, other, 1024));
    case 6: return ig_expr_binary(e, IG_ADD, x, fetch_new(r, e, domain));
    default: return x;
    }
}

static void check_map(rig *r)
{
    int64_t sizes[5];
    int rank = (int)rig_between(r, 1, 5);
    pick_sizes(r, sizes, rank, 12000);
    ig_type type = rig_type(r, float_type(r), rank, sizes);
    ig_expr e = {.b = &r->b};
    ingot_dtype stored = (ingot_dtype)RIG_PICK(r, INGOT_UINT8, INGOT_INT8, INGOT_INT16,
                                               INGOT_UINT32, INGOT_INT64, INGOT_FLOAT64);
    ig_reg x = rig_between(r, 0, 3)
                   ? load_new(r, &e, rig_between(r, 0, 1) ? type.dtype : stored, type)
                   : fetch_new(r, &e, &type);
    if (rig_between(r, 0, 3)) {
        x = elaborate(r, &e, ig_expr_cast(&e, INGOT_FLOAT32, x), &type);
    } else {
        type.dtype = stored;
        x = ig_expr_cast(&e, stored, x);
    }
    rig_check(r, ig_map(&e, x, &type), 1e-6);
}

static void check_reduce(rig *r)
{
    int64_t sizes[5];
    int rank = (int)rig_between(r, 1, 5), kept = (int)rig_between(r, 0, rank - 1);
    pick_sizes(r, sizes, rank, 20000);
    if (rig_between(r, 0, 19) == 0) sizes[rank - 1] = 0;
    ig_type domain = rig_type(r, INGOT_FLOAT32, rank, sizes), type = domain;
    type.rank = kept;
    ig_node node = {.op = IG_OP_REDUCE, .output_count = 1, .reduce.rank = rank - kept};
    for (int i = kept; i < rank; i++) node.reduce.extents[i - kept] = domain.dims[i];
    node.reduce.kind = (ig_reduce_kind)RIG_PICK(r, IG_REDUCE_SUM, IG_REDUCE_MAX, IG_REDUCE_MIN);

    ig_expr prologue = {.b = &r->b}, epilogue = {.b = &r->b};
    ig_reg term, result;
    if (rig_between(r, 0, 3) == 0) {
        type.dtype = (ingot_dtype)RIG_PICK(r, INGOT_UINT8, INGOT_INT32, INGOT_INT64);
        node.reduce.kind = (ig_reduce_kind)rig_between(r, 0, 3);
        term = load_new(r, &prologue, type.dtype, domain);
        result = ig_expr_acc(&epilogue, type.dtype);
    } else {
        r->centre = 1;
        term = elaborate(r, &prologue, load_new(r, &prologue, float_type(r), domain), &domain);
        result = ig_expr_acc(&epilogue, INGOT_FLOAT32);
        if (kept && sizes[rank - 1]) result = elaborate(r, &epilogue, result, &type);
    }
    rig_check(r,
              ig_emit_with(&r->b, &node, &type, (ig_formula){&prologue, term},
                           (ig_formula){&epilogue, result}),
              1e-5);
}

static void check_with_epilogue(rig *r, const ig_value *product)
{
    assert_non_null(product->node);
    ig_type type = product->type;
    type.dtype = float_type(r);
    ig_expr e = {.b = &r->b};
    ig_reg result = elaborate(r, &e, ig_expr_acc(&e, INGOT_FLOAT32), &type);
    rig_check(r,
              ig_emit_with(&r->b, product->node, &type, (ig_formula){0}, (ig_formula){&e, result}),
              2e-5);
}

/* Also gives the input's sizes after the channels. */
static ig_window pick_window(rig *r, int rank, int64_t *sizes, int64_t most_pixels)
{
    ig_window window = {.rank = rank};
    pick_sizes(r, sizes, rank, most_pixels);
    for (int i = 0; i < rank; i++) {
        window.taps[i] = rank == 3 ? rig_between(r, 1, 3) : RIG_PICK(r, 1, 1, 2, 3, 3, 5);
        window.stride[i] = RIG_PICK(r, 1, 1, 1, 2, 3);
        window.dilation[i] = RIG_PICK(r, 1, 1, 1, 2);
        int64_t reach = (window.taps[i] - 1) * window.dilation[i] + 1;
        int64_t before = rig_between(r, 0, reach);
        window.before[i] = ig_dim_const(r->b.dims, before);
        window.after[i] =
            ig_dim_const(r->b.dims, ig_max(rig_between(r, 0, 1), reach - before - sizes[i]));
    }
    return window;
}

static void check_conv(rig *r)
{
    int rank = (int)RIG_PICK(r, 0, 1, 2, 2, 2, 3);
    int64_t channels = RIG_PICK(r, 1, 3, 5, 16, 37, 150, 800),
            groups = RIG_PICK(r, 1, 1, 1, 1, 3, 7);
    int64_t filters = RIG_PICK(r, 1, 5, 16, 24, 48, 64, 75, 130, 530);
    if (channels * filters > 20000) groups = 1, filters = ig_min(filters, 75);
    if (rig_between(r, 0, 3) == 0) channels = filters = 1, groups = RIG_PICK(r, 3, 16, 45, 1030);
    int64_t x[5] = {rig_between(r, 1, rank ? 2 : 11), channels * groups};
    int64_t most_pixels = ig_min(600, 60000 / (groups * (channels + 2) * (filters + 2)));
    ig_conv conv = {.window = pick_window(r, rank, x + 2, most_pixels), .groups = groups};
    int64_t w[5] = {filters * groups, channels}, depth = channels;
    for (int i = 0; i < rank; i++) depth *= w[2 + i] = conv.window.taps[i];
    ig_value *input = rig_input(r, INGOT_FLOAT32, 2 + rank, x);
    ig_value *weights = rig_const(r, float_type(r), 2 + rank, w, 1 / sqrt((double)depth));
    check_with_epilogue(
        r, ig_convolve(&r->b, input, weights, rig_const(r, INGOT_FLOAT32, 1, w, 1), &conv));
}

static void check_matmul(rig *r)
{
    int64_t sizes[3], images = rig_between(r, 1, 2), heads = rig_between(r, 1, 2);
    pick_sizes(r, sizes, 3, 200000);
    if (rig_between(r, 0, 19) == 0) sizes[1] = 0;
    ig_value *left = rig_input(r, INGOT_FLOAT32, 4, (int64_t[]){images, heads, sizes[0], sizes[1]});
    ig_value *right =
        rig_input(r, INGOT_FLOAT32, 4, (int64_t[]){images, heads, sizes[1], sizes[2]});
    check_with_epilogue(r, ig_matmul(&r->b, left, right));
}

static void check_pool(rig *r)
{
    int rank = (int)rig_between(r, 1, 3);
    int64_t x[5] = {rig_between(r, 1, 2), RIG_PICK(r, 1, 3, 16, 45, 1030)};
    ig_pool pool = {.kind = (ig_pool_kind)rig_between(r, 0, 2)};
    pool.window = pick_window(r, rank, x + 2, 3000 / x[1]);
    ig_value *input = rig_input(r, float_type(r), 2 + rank, x);
    rig_check(r, ig_pool_over(&r->b, input, &pool, rig_between(r, 0, 1)), 1e-6);
}

static void check_resize(rig *r)
{
    int rank = (int)rig_between(r, 3, 5);
    int64_t x[5] = {rig_between(r, 1, 2), RIG_PICK(r, 1, 3, 16, 45, 1030)}, y[5] = {x[0], x[1]};
    pick_sizes(r, x + 2, rank - 2, 1500 / x[1]);
    ig_resize resize = {.mode = (ig_resize_mode)rig_between(r, 0, 1)};
    resize.mapping = (ig_resize_mapping)rig_between(r, 0, resize.mode == IG_RESIZE_NEAREST ? 4 : 3);
    resize.rounding = (ig_resize_rounding)rig_between(r, 0, 3);
    for (int axis = 2; axis < rank; axis++) {
        float scale = (float)RIG_PICK(r, 4, 10, 15, 20, 20) / 10;
        y[axis] = ig_max(1, (int64_t)((float)x[axis] * scale));
        if (scale != 1 || axis == 2) resize.axes |= 1u << axis;
        if (rig_between(r, 0, 1)) resize.scales[axis] = scale;
    }
    ig_type type = rig_type(r, float_type(r), rank, y);
    rig_check(r, ig_resize_to(&r->b, rig_input(r, type.dtype, rank, x), &resize, type.dims), 1e-6);
}

static void check_rows(rig *r)
{
    int64_t sizes[3];
    pick_sizes(r, sizes, 3, 12000);
    if (rig_between(r, 0, 9) == 0) sizes[0] = 1, sizes[1] = 2, sizes[2] = 9001;
    r->centre = (double)RIG_PICK(r, 0, 0, 1000);
    ig_value *x = rig_input(r, float_type(r), 3, sizes);
    rig_check(r, rig_between(r, 0, 1) ? ig_softmax(&r->b, x, 4) : ig_norm(&r->b, x, 4, 1e-5f),
              2e-6);
}

#define RANDOM_TESTS(X) X(map) X(reduce) X(conv) X(matmul) X(pool) X(resize) X(rows)

#define X(name)                                                                                    \
    static void name##_agrees_with_the_evaluator(void **state)                                     \
    {                                                                                              \
        (void)state;                                                                               \
        for_each_seed(check_##name);                                                               \
    }
RANDOM_TESTS(X)
#undef X

int main(void)
{
#define X(name) cmocka_unit_test(name##_agrees_with_the_evaluator),
    const struct CMUnitTest tests[] = {RANDOM_TESTS(X)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
