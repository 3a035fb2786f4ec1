/* DFT and STFT, as sums of products. The last axis of a signal holds its one or two parts. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"
#include "import/onnx/scalars.h"

#include <math.h>

/* Up to this length a transform is a matrix, for the tuned kernels. Its memory is the square. */
enum { LONGEST_MATRIX = 4096 };

typedef struct {
    ig_dim length;
    bool inverse, onesided;
} transform;

/* One turn in 4 * length steps, so that the sines are among them. An inverse's are over `length`.
 */
static ig_value *cosines(ig_builder *b, const transform *t, ingot_dtype dtype)
{
    ig_type type = {ig_register_type(dtype), 1, {ig_dim_affine(b->dims, t->length, 4, 0)}};
    ig_expr e = {.b = b};
    ig_reg length = ig_expr_dim(&e, INGOT_FLOAT64, t->length);
    ig_reg quarters = ig_expr_binary(&e, IG_DIV, ig_expr_coord(&e, INGOT_FLOAT64, 0), length);
    ig_reg cosine = ig_expr_unary(&e, IG_COS, ig_expr_with(&e, IG_MUL, quarters, M_PI_2));
    if (t->inverse) cosine = ig_expr_binary(&e, IG_DIV, cosine, length);
    return ig_map(&e, ig_expr_cast(&e, dtype, cosine), &type);
}

/* What a part of a sample adds to a part of a result. Each has two axes, from the one given. */
static ig_reg coefficient(ig_expr *e, const transform *t, ingot_dtype dtype, int sample, int result)
{
    ig_reg length = ig_expr_dim(e, INGOT_INT64, t->length);
    ig_reg phase = ig_expr_binary(e, IG_MUL, ig_expr_coord(e, INGOT_INT64, sample),
                                  ig_expr_coord(e, INGOT_INT64, result));
    ig_reg from = ig_expr_coord(e, INGOT_INT64, sample + 1),
           to = ig_expr_coord(e, INGOT_INT64, result + 1);
    ig_reg quarters =
        t->inverse ? ig_expr_binary(e, IG_SUB, from, to) : ig_expr_binary(e, IG_SUB, to, from);
    ig_reg shift = ig_expr_binary(e, IG_MUL, ig_expr_with(e, IG_ADD, quarters, 4), length);
    ig_reg step = ig_expr_binary(e, IG_ADD, ig_expr_with(e, IG_MUL, phase, 4), shift);
    step = ig_expr_binary(e, IG_REM, step, ig_expr_with(e, IG_MUL, length, 4));
    return ig_expr_fetch(e, cosines(e->b, t, dtype), &step);
}

/* In half a spectrum, each bin but those at the ends also stands for its mirror image. */
static ig_value *with_mirror_images(ig_builder *b, ig_value *x, ig_dim length)
{
    ig_expr e = {.b = b};
    ig_reg twice = ig_expr_with(&e, IG_MUL, ig_expr_coord(&e, INGOT_INT64, 1), 2);
    ig_reg rest = ig_expr_binary(&e, IG_REM, twice, ig_expr_dim(&e, INGOT_INT64, length));
    ig_reg bin = ig_expr_load(&e, x), doubled = ig_expr_with(&e, IG_MUL, bin, 2);
    ig_type type = x->type;
    type.dtype = ig_register_type(type.dtype);
    return ig_map(&e, ig_expr_select(&e, ig_expr_with(&e, IG_EQUAL, rest, 0), bin, doubled), &type);
}

/* From [rows, samples, parts] to `rows` times the results and their parts. */
static ig_value *sums(ig_builder *b, const transform *t, ig_value *x, ig_dim results, ig_dim parts)
{
    const ig_dim *own = x->type.dims;
    ingot_dtype dtype = ig_register_type(x->type.dtype);
    ig_expr e = {.b = b};
    if (ig_dim_high(b->dims, t->length) > LONGEST_MATRIX) {
        ig_type domain = {dtype, 5, {own[0], results, parts, own[1], own[2]}};
        ig_reg sample = ig_onnx_load_along(&e, x, (int[]){0, 3, 4}, &domain);
        ig_reg term = ig_expr_binary(&e, IG_MUL, sample, coefficient(&e, t, dtype, 3, 1));
        return ig_onnx_fold_last(&e, IG_REDUCE_SUM, term, &domain, 2);
    }
    ig_type type = {dtype, 4, {own[1], own[2], results, parts}};
    ig_value *matrix = ig_map(&e, coefficient(&e, t, dtype, 0, 2), &type);
    ig_dim depth = ig_dim_mul(b->dims, own[1], own[2]);
    matrix = ig_reshape(b, matrix, 2, (ig_dim[]){depth, ig_dim_mul(b->dims, results, parts)});
    return ig_matmul(b, ig_reshape(b, x, 2, (ig_dim[]){own[0], depth}), matrix);
}

/* Along the last axis but one. Samples beyond the length are dropped, and missing ones are 0. */
static ig_value *transformed(ig_lowering *op, const transform *t, ig_value *x)
{
    ig_builder *b = op->b;
    ig_dims *pool = b->dims;
    ig_type type = x->type;
    int axis = type.rank - 2;
    ig_dim two = ig_dim_const(pool, 2), parts = type.dims[axis + 1];
    ig_add_guard(b, IG_GUARD_BROADCASTS, parts, two, "the last axis must have 1 or 2 parts", &type,
                 NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, t->length, "the transform's length must be positive",
                 &type, NULL);
    ig_dim half = ig_dim_add(pool, ig_dim_div(pool, t->length, two), IG_ONE);
    bool to_reals = t->inverse && t->onesided;
    ig_dim rows[] = {ig_dim_product(pool, type.dims, axis),
                     ig_dim_min(pool, type.dims[axis], to_reals ? half : t->length), parts};
    x = ig_reshape(b, ig_slice(b, x, axis, IG_ZERO, rows[1], 1), 3, rows);
    if (!ig_builder_ok(b)) return x;
    if (to_reals) x = with_mirror_images(b, x, t->length);
    type.dims[axis] = t->onesided && !t->inverse ? half : t->length;
    type.dims[axis + 1] = to_reals ? IG_ONE : two;
    x = sums(b, t, x, type.dims[axis], type.dims[axis + 1]);
    return ig_reshape(b, ig_onnx_stored_as(b, x, op->inputs[0]->type.dtype), type.rank, type.dims);
}

static int signal_axis(ig_lowering *op, int rank)
{
    int64_t given = op->opset < 20 ? ig_onnx_int(op, "axis", 1) : -2;
    if (op->inputs[2]) {
        ig_onnx_list list = ig_onnx_integers(op, "axis", op->inputs[2]);
        if (list.count != 1) IG_INVALID(op, "'axis' must be one number");
        if (list.count == 1) given = ig_onnx_fixed(op, list.items[0], "an axis");
    }
    int axis = ig_onnx_axis(op, given, rank);
    if (axis == rank - 1) IG_INVALID(op, "the last axis holds the parts, and is no signal's");
    return axis;
}

static ig_value *lower_dft(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    int rank = x->type.rank, axis = signal_axis(op, rank);
    transform t = {x->type.dims[axis], ig_onnx_int(op, "inverse", 0) != 0,
                   ig_onnx_int(op, "onesided", 0) != 0};
    if (t.inverse && t.onesided) t.length = ig_dim_affine(op->b->dims, t.length, 2, -2);
    if (op->inputs[1]) t.length = ig_onnx_size_operand(op, 1, "dft_length");
    if (!ig_builder_ok(op->b)) return x;
    int exchanged[INGOT_MAX_RANK];
    for (int i = 0; i < rank; i++) exchanged[i] = i == axis ? rank - 2 : i == rank - 2 ? axis : i;
    return ig_transpose(op->b, transformed(op, &t, ig_transpose(op->b, x, exchanged)), exchanged);
}

static ig_value *lower_stft(ig_lowering *op)
{
    enum { SIGNAL, STEP, WINDOW, LENGTH };
    ig_builder *b = op->b;
    ig_value *x = op->inputs[SIGNAL], *window = op->inputs[WINDOW];
    /* PyTorch leaves out the axis of parts. */
    if (x->type.rank == 2)
        x = ig_reshape(b, x, 3, (ig_dim[]){x->type.dims[0], x->type.dims[1], IG_ONE});
    if (!ig_onnx_check_rank(op, x, 3, 3)) return x;
    const ig_dim *own = x->type.dims;
    transform t = {window ? window->type.dims[0] : own[1], false,
                   ig_onnx_int(op, "onesided", 1) != 0};
    if (op->inputs[LENGTH]) t.length = ig_onnx_size_operand(op, LENGTH, "frame_length");
    ig_dim step = ig_onnx_size_operand(op, STEP, "frame_step");
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, step, "'frame_step' must be positive", NULL, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, t.length, own[1], "the signal is shorter than a frame",
                 &x->type, NULL);
    ig_dim spare = ig_dim_sub(b->dims, own[1], t.length);
    ig_dim steps = ig_dim_div(b->dims, spare, ig_dim_max(b->dims, step, IG_ONE));
    ig_view sliding = {.source = {0, 1, 1, 2}, .step = {IG_ONE, step, IG_ONE, IG_ONE}};
    x = ig_view_of(b, x, &sliding, 4,
                   (ig_dim[]){own[0], ig_dim_add(b->dims, steps, IG_ONE), t.length, own[2]});
    if (window && ig_onnx_check_same_type(op, x, window) &&
        ig_onnx_check_shape(op, window, 1, &t.length, "the window does not fit a frame"))
        x = ig_binary(b, IG_MUL, x, ig_reshape(b, window, 2, (ig_dim[]){t.length, IG_ONE}));
    return ig_builder_ok(b) ? transformed(op, &t, x) : x;
}

const ig_onnx_operator ig_onnx_fourier[] = {
    {"DFT", lower_dft, 1, 3, IG_TAKES_FLOAT, 0},
    {"STFT", lower_stft, 2, 4, IG_TAKES_FLOAT, 0},
    {0},
};
