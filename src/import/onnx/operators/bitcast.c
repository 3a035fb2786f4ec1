/* BitCast. FP16 and BF16 are FP32 within a program, so their bits are worked out from its bits. */
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

#include <math.h>

/* FP16's fields, and what turns them into those of FP32. */
enum { HALF_SIGN = 0x8000, HALF_EXPONENT = 0x7C00, HALF_LEAST_NORMAL = 0x400 };
enum { TO_UPPER_HALF = 1 << 16, TO_WIDE_FRACTION = 1 << 13, REBIAS = (127 - 15) << 23 };
#define HALF_UNIT 0x1p-24

static ig_reg unsigned_bits(ig_expr *e, ig_reg x)
{
    return ig_expr_cast(e, INGOT_UINT32, ig_expr_unary(e, IG_BITCAST, x));
}

static ig_reg float_with(ig_expr *e, ig_reg bits)
{
    return ig_expr_unary(e, IG_BITCAST, ig_expr_cast(e, INGOT_INT32, bits));
}

static ig_reg bits_of_half(ig_expr *e, ig_reg x)
{
    ig_reg upper = ig_expr_with(e, IG_DIV, unsigned_bits(e, x), TO_UPPER_HALF);
    ig_reg size = ig_expr_unary(e, IG_ABS, x), wide = unsigned_bits(e, size);
    ig_reg normal =
        ig_expr_with(e, IG_DIV, ig_expr_with(e, IG_SUB, wide, REBIAS), TO_WIDE_FRACTION);
    ig_reg special = ig_expr_with(e, IG_OR, ig_expr_with(e, IG_AND, normal, HALF_LEAST_NORMAL - 1),
                                  HALF_EXPONENT);
    ig_reg units = ig_expr_with(e, IG_MUL, size, 1 / HALF_UNIT);
    ig_reg bits = ig_expr_select(e, ig_expr_with(e, IG_LESS, size, INFINITY), normal, special);
    bits = ig_expr_select(e, ig_expr_with(e, IG_LESS, units, HALF_LEAST_NORMAL),
                          ig_expr_cast(e, INGOT_UINT32, units), bits);
    return ig_expr_binary(e, IG_OR, bits, ig_expr_with(e, IG_AND, upper, HALF_SIGN));
}

static ig_reg half_with(ig_expr *e, ig_reg bits)
{
    ig_reg size = ig_expr_with(e, IG_AND, bits, HALF_SIGN - 1);
    ig_reg normal =
        ig_expr_with(e, IG_ADD, ig_expr_with(e, IG_MUL, size, TO_WIDE_FRACTION), REBIAS);
    ig_reg special = ig_expr_with(e, IG_ADD, normal, REBIAS);
    ig_reg small = ig_expr_with(e, IG_MUL, ig_expr_cast(e, INGOT_FLOAT32, size), HALF_UNIT);
    ig_reg wide = ig_expr_select(e, ig_expr_with(e, IG_LESS, size, HALF_EXPONENT), normal, special);
    wide = ig_expr_select(e, ig_expr_with(e, IG_LESS, size, HALF_LEAST_NORMAL),
                          unsigned_bits(e, small), wide);
    ig_reg sign = ig_expr_with(e, IG_MUL, ig_expr_with(e, IG_AND, bits, HALF_SIGN), TO_UPPER_HALF);
    return float_with(e, ig_expr_binary(e, IG_OR, wide, sign));
}

/* An integer whose low bits are those of an element. */
static ig_reg bits_of(ig_expr *e, ig_reg x, ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_FLOAT16: return bits_of_half(e, ig_expr_unary(e, IG_ROUND_F16, x));
    case INGOT_BFLOAT16:
        return ig_expr_with(e, IG_DIV, unsigned_bits(e, ig_expr_unary(e, IG_ROUND_BF16, x)),
                            TO_UPPER_HALF);
    default: return ig_dtype_is_float(dtype) ? ig_expr_unary(e, IG_BITCAST, x) : x;
    }
}

static ig_reg element_with(ig_expr *e, ig_reg bits, ingot_dtype dtype)
{
    if (!ig_dtype_is_float(dtype)) return ig_expr_cast(e, dtype, bits);
    if (!ig_dtype_is_narrow(dtype))
        return ig_expr_unary(e, IG_BITCAST, ig_expr_cast(e, ig_bitcast_type(dtype), bits));
    bits = ig_expr_cast(e, INGOT_UINT32, bits);
    return dtype == INGOT_FLOAT16 ? half_with(e, bits)
                                  : float_with(e, ig_expr_with(e, IG_MUL, bits, TO_UPPER_HALF));
}

static ig_value *lower_bitcast(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    ig_type type = x->type;
    type.dtype = ig_onnx_dtype(op->b, ig_onnx_required_int(op, "to"), op->node->outputs[0]);
    if (type.dtype == x->type.dtype) return x;
    if (ingot_dtype_size(type.dtype) != ingot_dtype_size(x->type.dtype))
        return IG_INVALID(op, "%s and %s are of different widths", ingot_dtype_name(x->type.dtype),
                          ingot_dtype_name(type.dtype));
    ig_expr e = {.b = op->b};
    ig_reg bits = bits_of(&e, ig_expr_load(&e, x), x->type.dtype);
    return ig_map(&e, element_with(&e, bits, type.dtype), &type);
}

const ig_onnx_operator ig_onnx_bitcast[] = {
    {"BitCast", lower_bitcast, 1, 1, IG_TAKES_ANY, 0},
    {0},
};
