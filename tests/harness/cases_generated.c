/* Maps and reductions. A large map tests a different thing in each row, so that one kernel covers
 * many and a failure's first coordinate says which. */
#include "harness/cases.h"

#include <stdio.h>

typedef struct {
    test_case head;
    ingot_dtype dtype;
} scalar_case;

typedef enum { ANY, NUMBER, FLOAT, BITS } accepted_types;

static const struct {
    int arguments;
    accepted_types types;
} scalar_ops[] = {
#define X(NAME, name, arguments, types) {arguments, types},
    IG_SCALAR_OPS(X)
#undef X
};

static bool accepts(accepted_types types, ingot_dtype dtype)
{
    if (types == NUMBER) return dtype != INGOT_BOOL;
    return types == ANY || ig_dtype_is_float(dtype) == (types == FLOAT);
}

static ig_reg in_row(ig_expr *e, int row, ig_reg value, ig_reg elsewhere)
{
    ig_reg here = ig_expr_with(e, IG_EQUAL, ig_expr_coord(e, INGOT_INT32, 0), row);
    return ig_expr_select(e, here, value, elsewhere);
}

static ig_value *rows_of(kit *k, ingot_dtype dtype, int rows)
{
    char shape[32];
    snprintf(shape, sizeof shape, "%d ?83", rows);
    return kit_input(k, dtype, shape);
}

/* Floats get a wider range, halves to round, equal pairs, zeroes, infinities and NaNs. */
static ig_reg operand(ig_expr *e, ig_value *input)
{
    ig_reg x = ig_expr_load(e, input);
    if (!ig_dtype_is_float(input->type.dtype)) return x;
    ig_reg wide = ig_expr_with(e, IG_MUL, x, 8);
    ig_reg halves = ig_expr_with(e, IG_MUL, ig_expr_unary(e, IG_FLOOR, wide), 0.5);
    ig_reg column = ig_expr_coord(e, INGOT_INT32, 1);
    ig_reg special = ig_expr_binary(e, IG_DIV, ig_expr_with(e, IG_MAX, halves, 0),
                                    ig_expr_unary(e, IG_ABS, ig_expr_unary(e, IG_CEIL, x)));
    ig_reg infinite = ig_expr_with(e, IG_DIV, x, 0);
    ig_reg result = ig_expr_select(e, ig_expr_with(e, IG_LESS, column, 40), halves, wide);
    result = ig_expr_select(e, ig_expr_with(e, IG_LESS, column, 10), special, result);
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, column, 2), infinite, result);
}

/* Row N has the op whose number is N. */
static void every_op(kit *k, const test_case *head)
{
    ingot_dtype dtype = ((const scalar_case *)head)->dtype;
    ig_value *first = rows_of(k, dtype, IG_SCALAR_OP_COUNT);
    ig_expr e = {.b = k->b};
    ig_reg x = operand(&e, first), y = operand(&e, rows_of(k, dtype, IG_SCALAR_OP_COUNT));
    ig_reg result = x;
    if (dtype != INGOT_BOOL) {
        result = in_row(&e, IG_COORD, ig_expr_coord(&e, dtype, 1), result);
        result = in_row(&e, IG_DIM, ig_expr_dim(&e, dtype, first->type.dims[1]), result);
    }
    for (ig_scalar_op op = IG_CAST + 1; op < IG_SELECT; op++) {
        if (!accepts(scalar_ops[op].types, dtype)) continue;
        ig_reg value =
            scalar_ops[op].arguments == 1 ? ig_expr_unary(&e, op, x) : ig_expr_binary(&e, op, x, y);
        result = in_row(&e, op, ig_expr_cast(&e, dtype, value), result);
    }
    if (ig_dtype_is_float(dtype)) {
        ig_reg bits = ig_expr_with(&e, IG_AND, ig_expr_unary(&e, IG_BITCAST, x), -0x100000);
        result = in_row(&e, IG_BITCAST, ig_expr_unary(&e, IG_BITCAST, bits), result);
    }
    kit_output(k, ig_map(&e, result, &first->type));
}

static void every_cast(kit *k, const test_case *head)
{
    static const ingot_dtype targets[] = {INGOT_BOOL,   INGOT_INT8,    INGOT_UINT8,  INGOT_INT16,
                                          INGOT_UINT16, INGOT_INT32,   INGOT_UINT32, INGOT_INT64,
                                          INGOT_UINT64, INGOT_FLOAT32, INGOT_FLOAT64};
    ig_value *input = rows_of(k, ((const scalar_case *)head)->dtype, IG_COUNT(targets));
    ig_expr e = {.b = k->b};
    ig_reg x = operand(&e, input);
    if (ig_dtype_is_float(input->type.dtype)) {
        /* From inside the narrowest integer to beyond the widest. */
        ig_reg column = ig_expr_coord(&e, INGOT_INT32, 1);
        for (int from = 48; from < 80; from += 8)
            x = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, column, from), x,
                               ig_expr_with(&e, IG_MUL, x, from == 48 ? 0x1p7 : 0x1p19));
    }
    ig_reg result = ig_expr_real(&e, INGOT_FLOAT64, 0);
    for (int row = 0; row < (int)IG_COUNT(targets); row++) {
        ig_reg cast = ig_expr_cast(&e, targets[row], x);
        result = in_row(&e, row, ig_expr_cast(&e, INGOT_FLOAT64, cast), result);
    }
    ig_type type = input->type;
    type.dtype = INGOT_FLOAT64;
    kit_output(k, ig_map(&e, result, &type));
}

static const scalar_case scalars[] = {
    {{"ops float32", FP32 | SMALL, every_op}, INGOT_FLOAT32},
    {{"ops float16", FP32, every_op}, INGOT_FLOAT16},
    {{"ops bfloat16", FP32, every_op}, INGOT_BFLOAT16},
    {{"ops float64", FP32, every_op}, INGOT_FLOAT64},
    {{"ops bool", FP32, every_op}, INGOT_BOOL},
    {{"ops int8", FP32, every_op}, INGOT_INT8},
    {{"ops uint8", FP32, every_op}, INGOT_UINT8},
    {{"ops int16", FP32, every_op}, INGOT_INT16},
    {{"ops uint16", FP32, every_op}, INGOT_UINT16},
    {{"ops int32", FP32, every_op}, INGOT_INT32},
    {{"ops uint32", FP32, every_op}, INGOT_UINT32},
    {{"ops int64", FP32 | SMALL, every_op}, INGOT_INT64},
    {{"ops uint64", FP32, every_op}, INGOT_UINT64},
    {{"casts from float32", FP32, every_cast}, INGOT_FLOAT32},
    {{"casts from float64", FP32, every_cast}, INGOT_FLOAT64},
    {{"casts from bool", FP32, every_cast}, INGOT_BOOL},
    {{"casts from int8", FP32, every_cast}, INGOT_INT8},
    {{"casts from uint32", FP32, every_cast}, INGOT_UINT32},
    {{"casts from int64", FP32, every_cast}, INGOT_INT64},
    {{"casts from uint64", FP32, every_cast}, INGOT_UINT64},
};
const case_table scalar_cases = CASE_TABLE(scalars);

static void broadcasts(kit *k, const test_case *self)
{
    (void)self;
    static const char *const shapes[] = {"5 1 1", "?3 1 ?7 1", "?16", ""};
    ig_value *y = kit_input(k, k->real, "?3 5 ?7 ?16");
    for (size_t i = 0; i < IG_COUNT(shapes); i++)
        y = ig_binary(k->b, i % 2 ? IG_MUL : IG_ADD, y, kit_input(k, k->real, shapes[i]));
    kit_output(k, y);
}

/* With symbols, which side repeats is known only when the shapes are. */
static void undecided_broadcast(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?1 ?37"), *y = kit_input(k, k->real, "?6 ?1");
    kit_output(k, ig_binary(k->b, IG_SUB, x, y));
}

static void long_map(kit *k, const test_case *self)
{
    (void)self;
    kit_output(k, kit_relu(k, kit_input(k, k->real, "?70001")));
}

static void transposes(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?2 40 ?5 ?13");
    kit_output(k, ig_transpose(k->b, x, (int[]){0, 2, 3, 1}));
    kit_output(k, kit_relu(k, ig_transpose(k->b, x, (int[]){3, 1, 0, 2})));
}

static void rank_8(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, INGOT_UINT8, "?2 3 2 ?3 2 2 3 ?4");
    kit_output(k, ig_transpose(k->b, x, (int[]){7, 5, 3, 1, 6, 4, 2, 0}));
}

static void slices_and_flips(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?3 20 33");
    ig_value *parts[] = {ig_slice(k->b, x, 2, kit_dim(k, 32), kit_dim(k, 33), -1),
                         ig_slice(k->b, x, 2, IG_ONE, kit_dim(k, 10), 3)};
    kit_output(k, ig_concat(k->b, parts, 2, 2));
}

static void channel_shuffle(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_relu(k, kit_pointwise(k, kit_input(k, INGOT_FLOAT32, "?2 16 ?5 ?7"), 24));
    const ig_dim *dims = x->type.dims;
    ig_dim split[] = {dims[0], kit_dim(k, 2), kit_dim(k, 12), dims[2], dims[3]};
    ig_value *swapped = ig_transpose(k->b, ig_reshape(k->b, x, 5, split), (int[]){0, 2, 1, 3, 4});
    kit_finish_inside(k, ig_reshape(k->b, swapped, 4, dims));
}

static void fetch(kit *k, const test_case *self)
{
    (void)self;
    ig_value *table = kit_input(k, k->real, "?9 ?11");
    ig_value *rows = kit_input(k, INGOT_INT64, "?13 7"),
             *columns = kit_input(k, INGOT_INT32, "?13 7");
    ig_expr e = {.b = k->b};
    ig_reg at[] = {ig_expr_load(&e, rows), ig_expr_load(&e, columns)};
    ig_type type = rows->type;
    type.dtype = k->real;
    kit_output(k, ig_map(&e, ig_expr_fetch(&e, table, at), &type));
}

/* Shifted coordinates, which stay inside the table or run over either of its ends. */
static void fetch_shifted(kit *k, const test_case *self)
{
    (void)self;
    ig_value *table = kit_input(k, k->real, "?9 ?40");
    const ig_type type = {k->real, 2, {kit_dim(k, 5), kit_dim(k, 24)}};
    for (int shift = -3; shift <= 18; shift += 7) {
        ig_expr e = {.b = k->b};
        ig_reg at[2];
        for (int axis = 0; axis < 2; axis++)
            at[axis] = ig_expr_with(
                &e, IG_ADD, ig_expr_coord(&e, shift % 2 ? INGOT_INT32 : INGOT_INT64, axis), shift);
        kit_output(k, ig_map(&e, ig_expr_fetch(&e, table, at), &type));
    }
    ig_expr e = {.b = k->b};
    ig_reg diagonal[] = {ig_expr_coord(&e, INGOT_INT32, 0), ig_expr_coord(&e, INGOT_INT32, 0)};
    kit_output(k, ig_map(&e, ig_expr_fetch(&e, table, diagonal), &type));
}

static void shape_as_output(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?3 4 ?5");
    ig_type type = {.dtype = INGOT_INT64, .rank = 1, .dims = {kit_dim(k, 3)}};
    kit_output(k, ig_dims_tensor(k->b, &type, x->type.dims));
    kit_output(k, x);
}

static const test_case movements[] = {
    {"map broadcasts", FP32 | FP16, broadcasts},
    {"map undecided broadcast", FP32, undecided_broadcast},
    {"map long", FP32 | BF16, long_map},
    {"map transposes", FP32 | FP16 | SMALL, transposes},
    {"map rank 8", FP32, rank_8},
    {"map slices and flips", FP16, slices_and_flips},
    {"map channel shuffle", FP16, channel_shuffle},
    {"map fetch", FP16, fetch},
    {"map fetch shifted", FP32, fetch_shifted},
    {"map shape as output", FP32, shape_as_output},
};
const case_table movement_cases = CASE_TABLE(movements);

typedef struct {
    test_case head;
    const char *input;
    ig_reduce_kind kind;
    unsigned axes;
    ingot_dtype dtype; /* INGOT_NO_DTYPE for the precision's */
} reduce_case;

static void reduce(kit *k, const test_case *head)
{
    const reduce_case *self = (const reduce_case *)head;
    ig_value *x = kit_input(k, self->dtype ? self->dtype : k->real, self->input);
    /* Factors near 1 keep a product from vanishing. */
    if (self->kind == IG_REDUCE_PRODUCT && !self->dtype)
        x = kit_with(k, IG_ADD, kit_with(k, IG_MUL, ig_cast(k->b, x, INGOT_FLOAT32), 0.125), 1);
    kit_output(k, ig_reduce_axes(k->b, self->kind, x, self->axes, false));
}

static void global_mean(kit *k, const test_case *head)
{
    const reduce_case *self = (const reduce_case *)head;
    ig_value *x = kit_relu(k, kit_pointwise(k, kit_input(k, INGOT_FLOAT32, self->input), 72));
    ig_value *sum = ig_reduce_axes(k->b, self->kind, x, self->axes, true);
    kit_output(k, kit_with(k, IG_MUL, sum, 1.0 / 49));
}

static const reduce_case reductions[] = {
    {{"reduce sum inner", FP32 | FP16 | SMALL, reduce}, "?5 ?131", IG_REDUCE_SUM, 2, 0},
    {{"reduce sum outer", FP32 | FP16, reduce}, "?67 ?40", IG_REDUCE_SUM, 1, 0},
    {{"reduce sum long", FP32 | BF16, reduce}, "3 ?50021", IG_REDUCE_SUM, 2, 0},
    {{"reduce sum long outer", FP32, reduce}, "?9001 8", IG_REDUCE_SUM, 1, 0},
    {{"reduce sum in parts", FP32, reduce}, "?2 ?1500 50", IG_REDUCE_SUM, 2, 0},
    {{"reduce sum apart", FP32, reduce}, "?4 5 ?6 7", IG_REDUCE_SUM, 5, 0},
    {{"reduce sum of nothing", FP32, reduce}, "?4 ?0", IG_REDUCE_SUM, 2, 0},
    {{"reduce sum int64", FP32, reduce}, "?5 ?300", IG_REDUCE_SUM, 2, INGOT_INT64},
    {{"reduce sum float64", FP32, reduce}, "?5 ?300", IG_REDUCE_SUM, 2, INGOT_FLOAT64},
    {{"reduce product inner", FP32, reduce}, "?9 ?70", IG_REDUCE_PRODUCT, 2, 0},
    {{"reduce product outer int32", FP32, reduce}, "3 ?70", IG_REDUCE_PRODUCT, 1, INGOT_INT32},
    {{"reduce max inner", FP16, reduce}, "?300 3", IG_REDUCE_MAX, 2, 0},
    {{"reduce max all", FP32, reduce}, "?37 ?1001", IG_REDUCE_MAX, 3, 0},
    {{"reduce max uint8", FP32, reduce}, "?40 ?6", IG_REDUCE_MAX, 2, INGOT_UINT8},
    {{"reduce min middle", FP16, reduce}, "?3 ?33 ?17", IG_REDUCE_MIN, 2, 0},
    {{"reduce min inner int8", FP32, reduce}, "?7 ?65", IG_REDUCE_MIN, 2, INGOT_INT8},
    {{"reduce global mean", FP16, global_mean}, "?2 16 ?7 ?7", IG_REDUCE_SUM, 12, 0},
};
const case_table reduce_cases = CASE_TABLE(reductions);
