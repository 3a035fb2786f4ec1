/* Linear quantization, and products of quantized tensors, whose sums are exact in INT32. */
#include "import/onnx/operators/quantization.h"

#include "import/onnx/exact_products.h"
#include "import/onnx/operators.h"

#include <inttypes.h>

/* A scale or a zero point at each point of x. A vector runs along `axis`. */
static ig_reg along(ig_lowering *op, ig_expr *e, ig_value *x, ig_value *parameter, int64_t axis)
{
    int rank = x->type.rank;
    if (parameter->type.rank <= 1 && ig_onnx_count(op->b->dims, &parameter->type) == 1) {
        parameter = ig_reshape(op->b, parameter, 0, NULL);
    } else if (parameter->type.rank == 1) {
        ig_dim dims[INGOT_MAX_RANK] = {parameter->type.dims[0]};
        for (int i = 1; i < rank; i++) dims[i] = IG_ONE;
        parameter = ig_reshape(op->b, parameter, rank - ig_onnx_axis(op, axis, rank), dims);
    }
    if (parameter->type.rank > 0) parameter = ig_broadcast(op->b, parameter, rank, x->type.dims);
    ig_reg loaded[2];
    ig_onnx_load(e, (ig_value *[]){x, parameter}, 2, loaded);
    return loaded[1];
}

/* One of which each entry serves `block` neighbours along `axis`. */
static ig_reg in_blocks(ig_lowering *op, ig_expr *e, const ig_value *x, ig_value *parameter,
                        int axis, int64_t block)
{
    if (!ig_onnx_check_rank(op, parameter, x->type.rank, x->type.rank)) return 0;
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++) {
        int64_t shared = i == axis ? block : 1;
        ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_ceil_div(op->b->dims, x->type.dims[i], shared),
                     parameter->type.dims[i], "a scale or zero point does not fit the blocks",
                     &x->type, &parameter->type);
        at[i] = ig_expr_with(e, IG_DIV, ig_expr_coord(e, INGOT_INT64, i), (double)shared);
    }
    return ig_expr_fetch(e, parameter, at);
}

/* An input of QuantizeLinear or DequantizeLinear as `dtype`; 0 if it is left out. */
static ig_reg linear_parameter(ig_lowering *op, ig_expr *e, int input, ingot_dtype dtype)
{
    ig_value *x = op->inputs[0], *parameter = op->inputs[input];
    int64_t axis = ig_onnx_int(op, "axis", 1), block = ig_onnx_int(op, "block_size", 0);
    if (block < 0 || block > IG_SYMBOL_MAX)
        IG_INVALID(op, "'block_size' is %" PRId64 ", which is out of range", block);
    if (!parameter || !ig_builder_ok(op->b)) return ig_expr_real(e, dtype, 0);
    if (block && ig_onnx_count(op->b->dims, &parameter->type) != 1)
        return ig_expr_cast(
            e, dtype, in_blocks(op, e, x, parameter, ig_onnx_axis(op, axis, x->type.rank), block));
    if (!block) ig_onnx_check_rank(op, parameter, 0, 1);
    return ig_expr_cast(e, dtype, along(op, e, x, parameter, axis));
}

/* Rounds `steps`, moves it by the zero point and saturates it. */
static ig_value *quantized(ig_lowering *op, ig_expr *e, ig_reg steps, ig_reg zero_point,
                           ig_type type, ingot_dtype dtype)
{
    if (dtype == INGOT_BOOL || ig_dtype_is_float(dtype))
        return IG_INVALID(op, "the result must be of an integer type, not %s",
                          ingot_dtype_name(dtype));
    zero_point = ig_expr_cast(e, ig_expr_type(e, steps), zero_point);
    ig_reg level = ig_expr_binary(e, IG_ADD, ig_expr_unary(e, IG_ROUND, steps), zero_point);
    type.dtype = dtype;
    return ig_map(e, ig_expr_cast(e, dtype, level), &type);
}

static ig_reg float_along(ig_lowering *op, ig_expr *e, ig_value *x, ig_value *parameter, int axis)
{
    if (!parameter) return ig_expr_real(e, INGOT_FLOAT32, 0);
    ig_onnx_check_rank(op, parameter, 0, 1);
    return ig_builder_ok(op->b) ? ig_expr_cast(e, INGOT_FLOAT32, along(op, e, x, parameter, axis))
                                : 0;
}

ig_value *ig_onnx_dequantize(ig_lowering *op, ig_value *x, ig_value *scale, ig_value *zero,
                             int axis)
{
    ig_type type = x->type;
    type.dtype = INGOT_FLOAT32;
    ig_expr e = {.b = op->b};
    ig_reg level = ig_expr_cast(&e, INGOT_FLOAT32, ig_expr_load(&e, x));
    ig_reg steps = ig_expr_binary(&e, IG_SUB, level, float_along(op, &e, x, zero, axis));
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, steps, float_along(op, &e, x, scale, axis)),
                  &type);
}

ig_value *ig_onnx_quantize(ig_lowering *op, ig_value *x, ig_value *scale, ig_value *zero,
                           ingot_dtype dtype)
{
    ig_expr e = {.b = op->b};
    ig_reg value = ig_expr_load(&e, x);
    ig_reg steps = ig_expr_binary(&e, IG_DIV, value, float_along(op, &e, x, scale, 0));
    return quantized(op, &e, steps, float_along(op, &e, x, zero, 0), x->type, dtype);
}

static ig_value *lower_quantize(ig_lowering *op)
{
    ig_onnx_ignore(op, "saturate"); /* for 8-bit floats only */
    ig_value *x = op->inputs[0], *zero = op->inputs[2];
    ingot_dtype dtype =
        ig_onnx_dtype_attribute(op, "output_dtype", zero ? zero->type.dtype : INGOT_UINT8);
    if (zero && zero->type.dtype != dtype)
        return IG_INVALID(op, "'output_dtype' is not the type of the zero point");
    ingot_dtype precision = ig_onnx_dtype_attribute(op, "precision", op->inputs[1]->type.dtype);
    if (!ig_dtype_is_float(precision)) precision = INGOT_FLOAT64;
    ig_expr e = {.b = op->b};
    ig_reg value = ig_expr_cast(&e, precision, ig_expr_load(&e, x));
    ig_reg steps = ig_expr_binary(&e, IG_DIV, value, linear_parameter(op, &e, 1, precision));
    if (ig_dtype_is_narrow(precision))
        steps = ig_expr_unary(&e, precision == INGOT_FLOAT16 ? IG_ROUND_F16 : IG_ROUND_BF16, steps);
    return quantized(op, &e, steps, linear_parameter(op, &e, 2, precision), x->type, dtype);
}

static ig_value *lower_dequantize(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (op->inputs[2]) ig_onnx_check_same_type(op, x, op->inputs[2]);
    ig_type type = x->type;
    type.dtype = ig_onnx_dtype_attribute(op, "output_dtype", op->inputs[1]->type.dtype);
    if (!ig_dtype_is_float(type.dtype))
        return IG_INVALID(op, "the result must be of a float type, not %s",
                          ingot_dtype_name(type.dtype));
    ig_expr e = {.b = op->b};
    ig_reg level = ig_expr_cast(&e, type.dtype, ig_expr_load(&e, x));
    ig_reg steps = ig_expr_binary(&e, IG_SUB, level, linear_parameter(op, &e, 2, type.dtype));
    ig_reg scale = linear_parameter(op, &e, 1, type.dtype);
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, steps, scale), &type);
}

/* The range always takes in 0. If that is all of it, the scale is 1, as in ONNX Runtime. */
static ig_value *lower_dynamic_quantize(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = ig_cast(b, op->inputs[0], INGOT_FLOAT32);
    unsigned axes = ig_onnx_axes_from(x, 0);
    ig_value *least = ig_reduce_axes(b, IG_REDUCE_MIN, x, axes, false);
    ig_value *most = ig_reduce_axes(b, IG_REDUCE_MAX, x, axes, false);
    ig_expr range = {.b = b};
    ig_reg low = ig_expr_with(&range, IG_MIN, ig_expr_load(&range, least), 0);
    ig_reg high = ig_expr_with(&range, IG_MAX, ig_expr_load(&range, most), 0);
    ig_reg span = ig_expr_binary(&range, IG_SUB, high, low);
    ig_reg step = ig_expr_with(&range, IG_DIV, span, UINT8_MAX);
    ig_reg flat = ig_expr_with(&range, IG_EQUAL, span, 0);
    step = ig_expr_select(&range, flat, ig_expr_real(&range, INGOT_FLOAT32, 1), step);
    ig_reg below = ig_expr_binary(&range, IG_DIV, ig_expr_unary(&range, IG_NEG, low), step);
    ig_value *scale = ig_map(&range, step, &least->type);
    ig_value *zero = quantized(op, &range, below, ig_expr_real(&range, INGOT_FLOAT32, 0),
                               least->type, INGOT_UINT8);
    if (ig_onnx_wants(op, 1)) op->outputs[1] = scale;
    if (ig_onnx_wants(op, 2)) op->outputs[2] = zero;

    ig_expr e = {.b = b};
    ig_reg args[3];
    ig_type type = ig_onnx_load(&e, (ig_value *[]){x, scale, zero}, 3, args);
    return quantized(op, &e, ig_expr_binary(&e, IG_DIV, args[0], args[1]), args[2], type,
                     INGOT_UINT8);
}

/* x less its zero point, which may be NULL, as FP32. */
static ig_value *centred(ig_lowering *op, ig_value *x, ig_value *zero, int axis)
{
    if (!ig_dtype_is_byte(x->type.dtype))
        return IG_INVALID(op, "an operand must be int8 or uint8, not %s",
                          ingot_dtype_name(x->type.dtype));
    ig_value *wide = ig_cast(op->b, x, INGOT_FLOAT32);
    if (!zero || !ig_onnx_check_same_type(op, x, zero)) return wide;
    ig_expr e = {.b = op->b};
    ig_reg offset = ig_expr_cast(&e, INGOT_FLOAT32, along(op, &e, x, zero, axis));
    return ig_map(&e, ig_expr_binary(&e, IG_SUB, ig_expr_load(&e, wide), offset), &wide->type);
}

static ig_value *lone(ig_lowering *op, ig_value *parameter)
{
    return parameter ? ig_reshape(op->b, parameter, 0, NULL) : NULL;
}

static ig_value *integer_conv(ig_lowering *op, ig_value *x_zero, ig_value *weights,
                              ig_value *weights_zero)
{
    ig_value *x = centred(op, op->inputs[0], lone(op, x_zero), 0);
    return ig_onnx_exact_conv(op, x, centred(op, weights, weights_zero, 0));
}

static ig_value *integer_matmul(ig_lowering *op, ig_value *x_zero, ig_value *y, ig_value *y_zero)
{
    ig_value *x = centred(op, op->inputs[0], x_zero, -2);
    return ig_onnx_exact_matmul(op, x, centred(op, y, y_zero, -1));
}

static ig_value *lower_conv_integer(ig_lowering *op)
{
    return integer_conv(op, op->inputs[2], op->inputs[1], op->inputs[3]);
}

static ig_value *lower_matmul_integer(ig_lowering *op)
{
    return integer_matmul(op, op->inputs[2], op->inputs[1], op->inputs[3]);
}

/* The inputs of QLinearConv and QLinearMatMul. */
enum { X_SCALE = 1, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

/* The axes are those of the sums along which the operands' scales run. */
static ig_value *requantized(ig_lowering *op, ig_value *sums, ig_value *x_scale, int x_axis,
                             int w_axis)
{
    ig_value *const *in = op->inputs;
    ig_expr e = {.b = op->b};
    ig_reg left = along(op, &e, sums, x_scale, x_axis);
    ig_reg both = ig_expr_binary(&e, IG_MUL, left, along(op, &e, sums, in[W_SCALE], w_axis));
    ig_reg factor = ig_expr_binary(&e, IG_DIV, both, along(op, &e, sums, lone(op, in[Y_SCALE]), 0));
    ig_reg sum = ig_expr_cast(&e, INGOT_FLOAT32, ig_expr_load(&e, sums));
    ig_reg steps = ig_expr_binary(&e, IG_MUL, sum, factor);
    return quantized(op, &e, steps, along(op, &e, sums, lone(op, in[Y_ZERO]), 0), sums->type,
                     in[Y_ZERO]->type.dtype);
}

static ig_value *lower_linear_conv(ig_lowering *op)
{
    ig_value *const *in = op->inputs;
    ig_value *sums = integer_conv(op, in[X_ZERO], in[W], in[W_ZERO]);
    if (in[BIAS] && ig_onnx_check_same_type(op, sums, in[BIAS]) &&
        ig_onnx_check_rank(op, in[BIAS], 1, 1)) {
        ig_expr e = {.b = op->b};
        ig_reg bias = along(op, &e, sums, in[BIAS], 1);
        sums = ig_map(&e, ig_expr_binary(&e, IG_ADD, ig_expr_load(&e, sums), bias), &sums->type);
    }
    return requantized(op, sums, lone(op, in[X_SCALE]), 0, 1);
}

static ig_value *lower_linear_matmul(ig_lowering *op)
{
    ig_value *const *in = op->inputs;
    ig_value *sums = integer_matmul(op, in[X_ZERO], in[W], in[W_ZERO]);
    return requantized(op, sums, in[X_SCALE], in[W]->type.rank == 1 ? -1 : -2, -1);
}

const ig_onnx_operator ig_onnx_quantization[] = {
    {"ConvInteger", lower_conv_integer, 2, 4, IG_TAKES_INTEGER, 0},
    {"DequantizeLinear", lower_dequantize, 2, 3, IG_TAKES_INTEGER, 0},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1, IG_TAKES_FLOAT, 0},
    {"MatMulInteger", lower_matmul_integer, 2, 4, IG_TAKES_INTEGER, 0},
    {"QLinearConv", lower_linear_conv, 8, 9, IG_TAKES_INTEGER, 0},
    {"QLinearMatMul", lower_linear_matmul, 8, 8, IG_TAKES_INTEGER, 0},
    {"QuantizeLinear", lower_quantize, 2, 3, IG_TAKES_NUMBER, 0},
    {0},
};
