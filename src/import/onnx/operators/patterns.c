/* Tensors that follow from their coordinates: diagonals, one-hot codes, windows and mel filters. */
#include "import/onnx/operators.h"
#include "import/onnx/scalars.h"

#include <math.h>

/* The column less the row, in the last two axes. */
static ig_reg diagonal(ig_expr *e, int rank)
{
    ig_reg row = ig_expr_coord(e, INGOT_INT64, rank - 2);
    return ig_expr_binary(e, IG_SUB, ig_expr_coord(e, INGOT_INT64, rank - 1), row);
}

static ig_value *cast_map(ig_expr *e, ig_reg result, const ig_type *type)
{
    return ig_map(e, ig_expr_cast(e, type->dtype, result), type);
}

static ig_value *lower_eye_like(ig_lowering *op)
{
    ig_type type = op->inputs[0]->type;
    ig_onnx_check_rank(op, op->inputs[0], 2, 2);
    type.dtype = ig_onnx_dtype_attribute(op, "dtype", type.dtype);
    ig_expr e = {.b = op->b};
    ig_reg k = ig_expr_integer(&e, INGOT_INT64, ig_onnx_int(op, "k", 0));
    return cast_map(&e, ig_expr_binary(&e, IG_EQUAL, diagonal(&e, 2), k), &type);
}

static ig_value *lower_trilu(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK)) return x;
    ig_expr e = {.b = op->b};
    ig_reg own = diagonal(&e, x->type.rank);
    ig_reg k = op->inputs[1] ? ig_onnx_everywhere(&e, op->inputs[1], &x->type, INGOT_INT64)
                             : ig_expr_integer(&e, INGOT_INT64, 0);
    ig_reg kept = ig_onnx_int(op, "upper", 1) ? ig_expr_binary(&e, IG_LESS_EQUAL, k, own)
                                              : ig_expr_binary(&e, IG_LESS_EQUAL, own, k);
    ig_reg zero = ig_expr_real(&e, x->type.dtype, 0);
    return ig_map(&e, ig_expr_select(&e, kept, ig_expr_load(&e, x), zero), &x->type);
}

static ig_value *lower_one_hot(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *indices = op->inputs[0];
    ig_value *values = ig_reshape(b, op->inputs[2], 1, (ig_dim[]){ig_dim_const(b->dims, 2)});
    ig_type type = {.dtype = values->type.dtype, .rank = indices->type.rank + 1};
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), type.rank);
    ig_dim depth = ig_onnx_size_operand(op, 1, "depth");
    if (!ig_onnx_check_result_rank(op, type.rank)) return indices;
    for (int i = 0; i < type.rank; i++)
        type.dims[i] = i == axis ? IG_ONE : indices->type.dims[i - (i > axis)];
    indices = ig_reshape(b, indices, type.rank, type.dims);
    type.dims[axis] = depth;

    ig_expr e = {.b = b};
    ig_reg index = ig_expr_load(&e, ig_broadcast(b, indices, type.rank, type.dims));
    index = ig_expr_cast(&e, INGOT_INT64, index);
    ig_reg place = ig_expr_coord(&e, INGOT_INT64, axis);
    ig_reg hot = ig_expr_binary(&e, IG_EQUAL, index, place);
    if (op->opset >= 11) {
        ig_reg from_end = ig_expr_binary(&e, IG_SUB, place, ig_expr_dim(&e, INGOT_INT64, depth));
        hot = ig_expr_binary(&e, IG_OR, hot, ig_expr_binary(&e, IG_EQUAL, index, from_end));
    }
    ig_reg off =
        ig_onnx_everywhere(&e, ig_slice(b, values, 0, IG_ZERO, IG_ONE, 1), &type, type.dtype);
    ig_reg on =
        ig_onnx_everywhere(&e, ig_slice(b, values, 0, IG_ONE, IG_ONE, 1), &type, type.dtype);
    return ig_map(&e, ig_expr_select(&e, hot, on, off), &type);
}

enum { BLACKMAN, HAMMING, HANN };

static ig_value *lower_window(ig_lowering *op)
{
    /* Of cos(0), cos(angle) and cos(2 * angle). */
    static const double WEIGHTS[][3] = {
        [BLACKMAN] = {0.42, -0.5, 0.08}, [HAMMING] = {25.0 / 46, -21.0 / 46}, [HANN] = {0.5, -0.5}};
    const double *weights = WEIGHTS[op->variant];
    ig_type type = {ig_onnx_dtype_attribute(op, "output_datatype", INGOT_FLOAT32),
                    1,
                    {ig_onnx_size_operand(op, 0, "size")}};
    ig_expr e = {.b = op->b};
    ig_reg period = ig_expr_dim(&e, INGOT_FLOAT64, type.dims[0]);
    if (!ig_onnx_int(op, "periodic", 1)) period = ig_expr_with(&e, IG_SUB, period, 1);
    ig_reg turns = ig_expr_binary(&e, IG_DIV, ig_expr_coord(&e, INGOT_FLOAT64, 0), period);
    ig_reg sum = ig_expr_real(&e, INGOT_FLOAT64, weights[0]);
    for (int k = 1; k < 3 && weights[k] != 0; k++) {
        ig_reg wave = ig_expr_unary(&e, IG_COS, ig_expr_with(&e, IG_MUL, turns, 2 * M_PI * k));
        sum = ig_expr_binary(&e, IG_ADD, sum, ig_expr_with(&e, IG_MUL, wave, weights[k]));
    }
    return cast_map(&e, sum, &type);
}

#define MEL_BREAK_HERTZ 700

/* The spectrogram bins of the filters' corners, evenly spaced in log(1 + hertz / 700). */
static ig_value *mel_corners(ig_lowering *op, ig_dim filters)
{
    enum { DFT_LENGTH = 1, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE, INPUTS };
    ig_type type = {INGOT_FLOAT64, 1, {ig_dim_affine(op->b->dims, filters, 1, 2)}};
    ig_expr e = {.b = op->b};
    ig_reg in[INPUTS];
    for (int i = DFT_LENGTH; i < INPUTS; i++)
        in[i] = ig_onnx_everywhere(&e, op->inputs[i], &type, type.dtype);
    ig_reg low = ig_expr_with(&e, IG_ADD, in[LOWER_EDGE], MEL_BREAK_HERTZ);
    ig_reg ratio =
        ig_expr_binary(&e, IG_DIV, ig_expr_with(&e, IG_ADD, in[UPPER_EDGE], MEL_BREAK_HERTZ), low);
    ig_reg count = ig_expr_dim(&e, type.dtype, type.dims[0]);
    ig_reg share = ig_expr_binary(&e, IG_DIV, ig_expr_coord(&e, type.dtype, 0), count);
    ig_reg raised = ig_expr_binary(&e, IG_MUL, low, ig_expr_binary(&e, IG_POW, ratio, share));
    ig_reg hertz = ig_expr_with(&e, IG_SUB, raised, MEL_BREAK_HERTZ);
    ig_reg scaled = ig_expr_binary(&e, IG_MUL, hertz, ig_expr_with(&e, IG_ADD, in[DFT_LENGTH], 1));
    ig_reg bin = ig_expr_binary(&e, IG_DIV, scaled, in[SAMPLE_RATE]);
    return ig_map(&e, ig_expr_unary(&e, IG_FLOOR, bin), &type);
}

static ig_value *lower_mel_weights(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_dim filters = ig_onnx_size_operand(op, 0, "num_mel_bins");
    ig_dim half =
        ig_dim_div(b->dims, ig_onnx_size_operand(op, 1, "dft_length"), ig_dim_const(b->dims, 2));
    ig_type type = {ig_onnx_dtype_attribute(op, "output_datatype", INGOT_FLOAT32),
                    2,
                    {ig_dim_add(b->dims, half, IG_ONE), filters}};
    ig_value *corners = mel_corners(op, filters);
    ig_expr e = {.b = b};
    ig_reg corner[3], bin = ig_expr_coord(&e, INGOT_FLOAT64, 0);
    for (int i = 0; i < 3; i++) {
        ig_value *each = ig_slice(b, corners, 0, ig_dim_const(b->dims, i), filters, 1);
        corner[i] = ig_expr_load(&e, ig_broadcast(b, each, 2, type.dims));
    }
    /* A triangle that is 1 at its middle corner, even if a side has no width. */
    ig_reg peak = corner[1];
    ig_reg foot = ig_expr_select(&e, ig_expr_binary(&e, IG_LESS, bin, peak), corner[0], corner[2]);
    ig_reg width = ig_expr_unary(&e, IG_ABS, ig_expr_binary(&e, IG_SUB, foot, peak));
    width = ig_expr_with(&e, IG_MAX, width, 1);
    ig_reg distance = ig_expr_unary(&e, IG_ABS, ig_expr_binary(&e, IG_SUB, bin, peak));
    ig_reg height = ig_expr_with(&e, IG_MAX, ig_expr_binary(&e, IG_SUB, width, distance), 0);
    return cast_map(&e, ig_expr_binary(&e, IG_DIV, height, width), &type);
}

const ig_onnx_operator ig_onnx_patterns[] = {
    {"BlackmanWindow", lower_window, 1, 1, IG_TAKES_INTEGER, BLACKMAN},
    {"EyeLike", lower_eye_like, 1, 1, IG_TAKES_ANY, 0},
    {"HammingWindow", lower_window, 1, 1, IG_TAKES_INTEGER, HAMMING},
    {"HannWindow", lower_window, 1, 1, IG_TAKES_INTEGER, HANN},
    {"MelWeightMatrix", lower_mel_weights, 5, 5, IG_TAKES_INTEGER, 0},
    {"OneHot", lower_one_hot, 3, 3, IG_TAKES_NUMBER, 0},
    {"Trilu", lower_trilu, 1, 2, IG_TAKES_ANY, 0},
    {0},
};
