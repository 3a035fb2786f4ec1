/* Such operands are exact in every float type, BF16 and TF32 included, and so are FP32 sums up to
 * 2^24. Where constant weights prove that no sum gets there, the tuned float kernels do the work.
 */
#include "import/onnx/exact_products.h"

#include "graph/evaluate.h"

#include <math.h>

#define LARGEST_OPERAND 255
#define LARGEST_EXACT_SUM 0x1p24

/* Weights that are too heavy are taken as two digits of this base. */
enum { BASE = 16 };

/* The filters as a constant, if they are one and none of their sums can be inexact; else NULL. */
static ig_value *light_filters(ig_builder *b, ig_value *weights)
{
    int64_t count = ig_onnx_count(b->dims, &weights->type);
    weights = count > 0 ? ig_fold(b, weights) : NULL;
    if (!weights) return NULL;
    int64_t depth = count / ig_dim_const_or(b->dims, weights->type.dims[0], 1);
    for (int64_t start = 0; start < count; start += depth) {
        double total = 0;
        for (int64_t i = start; i < start + depth; i++)
            total += fabs(ig_get_real(weights->node->constant.data, INGOT_FLOAT32, i));
        if (total * LARGEST_OPERAND >= LARGEST_EXACT_SUM) return NULL;
    }
    return weights;
}

static ig_value *digit_of(ig_builder *b, ig_value *weights, ig_scalar_op split)
{
    ig_expr e = {.b = b};
    ig_reg whole = ig_expr_cast(&e, INGOT_INT32, ig_expr_load(&e, weights));
    return ig_map(&e, ig_expr_cast(&e, INGOT_FLOAT32, ig_expr_with(&e, split, whole, BASE)),
                  &weights->type);
}

/* The cast is the convolution's own epilogue, so no precision can store its sums as narrow floats.
 */
static ig_value *whole_sums(ig_builder *b, ig_value *x, ig_value *filters, const ig_conv *conv)
{
    ig_value *sums = ig_convolve(b, x, filters, NULL, conv);
    if (!ig_builder_ok(b)) return sums;
    ig_type type = sums->type;
    type.dtype = INGOT_INT32;
    ig_expr e = {.b = b};
    ig_reg whole = ig_expr_cast(&e, INGOT_INT32, ig_expr_acc(&e, INGOT_FLOAT32));
    return ig_emit_with(b, sums->node, &type, (ig_formula){0}, (ig_formula){&e, whole});
}

/* NULL where floats cannot be shown to be exact. */
static ig_value *convolve_in_floats(ig_builder *b, ig_value *x, ig_value *weights,
                                    const ig_conv *conv)
{
    ig_value *filters = light_filters(b, weights);
    if (filters) return whole_sums(b, x, filters, conv);
    ig_value *low = light_filters(b, digit_of(b, weights, IG_REM));
    ig_value *high = low ? light_filters(b, digit_of(b, weights, IG_DIV)) : NULL;
    if (!high) return NULL;
    ig_value *base = ig_const_integer(b, INGOT_INT32, BASE);
    ig_value *upper = ig_binary(b, IG_MUL, whole_sums(b, x, high, conv), base);
    return ig_binary(b, IG_ADD, upper, whole_sums(b, x, low, conv));
}

ig_value *ig_onnx_exact_conv(ig_lowering *op, ig_value *x, ig_value *weights)
{
    ig_builder *b = op->b;
    ig_value *whole = ig_cast(b, x, INGOT_INT32);
    ig_value *plain = ig_onnx_convolve(op, whole, ig_cast(b, weights, INGOT_INT32), NULL, false);
    const ig_node *node = ig_builder_ok(b) ? ig_made_by(plain, IG_OP_CONV) : NULL;
    ig_value *fast = node ? convolve_in_floats(b, x, weights, &node->conv) : NULL;
    return fast ? fast : plain;
}

ig_value *ig_onnx_exact_matmul(ig_lowering *op, ig_value *x, ig_value *y)
{
    ig_builder *b = op->b;
    ig_value *whole = ig_cast(b, x, INGOT_INT32);
    ig_value *plain = ig_onnx_matmul(op, whole, ig_cast(b, y, INGOT_INT32));
    if (!ig_builder_ok(b) || y->type.rank != 2 || y->varies) return plain;
    ig_dim matrix[] = {ig_dim_product(b->dims, x->type.dims, x->type.rank - 1), y->type.dims[0]};
    ig_value *rows = ig_reshape(b, x, 2, matrix);
    ig_value *fast =
        convolve_in_floats(b, rows, ig_transpose(b, y, (int[]){1, 0}), &(ig_conv){.groups = 1});
    return fast ? ig_reshape(b, fast, plain->type.rank, plain->type.dims) : plain;
}
