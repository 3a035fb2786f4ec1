/* Matrix products. */
#include "import/onnx/operators.h"

#include <math.h>

/* A vector is a row on the left and a column on the right, and loses that axis again after. */
ig_value *ig_onnx_matmul(ig_lowering *op, ig_value *x, ig_value *y)
{
    if (!ig_onnx_check_same_type(op, x, y) || !ig_onnx_check_rank(op, x, 1, INGOT_MAX_RANK) ||
        !ig_onnx_check_rank(op, y, 1, INGOT_MAX_RANK))
        return x;
    bool row = x->type.rank == 1, column = y->type.rank == 1;
    if (row) x = ig_reshape(op->b, x, 2, (ig_dim[]){IG_ONE, x->type.dims[0]});
    if (column) y = ig_reshape(op->b, y, 2, (ig_dim[]){y->type.dims[0], IG_ONE});
    ig_value *product = ig_matmul(op->b, x, y);
    if (!ig_builder_ok(op->b) || (!row && !column)) return product;
    ig_type type = product->type;
    if (row) type.dims[type.rank - 2] = type.dims[type.rank - 1];
    return ig_reshape(op->b, product, type.rank - row - column, type.dims);
}

static ig_value *lower_matmul(ig_lowering *op)
{
    return ig_onnx_matmul(op, op->inputs[0], op->inputs[1]);
}

static ig_value *matrix(ig_lowering *op, int input, const char *transpose)
{
    ig_value *x = op->inputs[input];
    bool flipped = ig_onnx_int(op, transpose, 0) != 0;
    if (!ig_onnx_check_rank(op, x, 2, 2) || !flipped) return x;
    return ig_transpose(op->b, x, (int[]){1, 0});
}

static ig_value *scaled(ig_builder *b, ig_value *x, float factor)
{
    if (factor == 1) return x;
    ingot_dtype dtype = x->type.dtype;
    if (!ig_dtype_is_float(dtype) && factor != truncf(factor))
        return ig_builder_fail(b, INGOT_UNSUPPORTED,
                               "for integers, 'alpha' and 'beta' must be whole");
    return ig_onnx_combine(b, IG_MUL, x, ig_const_real(b, ig_register_type(dtype), factor), dtype);
}

static ig_value *lower_gemm(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_onnx_check_same_type(op, op->inputs[0], op->inputs[1]);
    ig_value *x = matrix(op, 0, "transA");
    ig_value *y = matrix(op, 1, "transB");
    ig_value *product = scaled(b, ig_matmul(b, x, y), ig_onnx_float(op, "alpha", 1));
    float beta = ig_onnx_float(op, "beta", 1);
    if (!op->inputs[2] || beta == 0) return product;
    ig_onnx_check_same_type(op, x, op->inputs[2]);
    ig_value *addend = ig_broadcast(b, scaled(b, op->inputs[2], beta), 2, product->type.dims);
    return ig_binary(b, IG_ADD, product, addend);
}

const ig_onnx_operator ig_onnx_products[] = {
    {"Gemm", lower_gemm, 2, 3, IG_TAKES_NUMBER, 0},
    {"MatMul", lower_matmul, 2, 2, IG_TAKES_NUMBER, 0},
    {0},
};
