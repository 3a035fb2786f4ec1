/* Building blocks of lowerings. */
#include "import/onnx/lowering.h"

#include <string.h>

static bool is_lone_constant(const ig_builder *b, const ig_value *x)
{
    return ig_made_by(x, IG_OP_CONST) && ig_onnx_count(b->dims, &x->type) == 1;
}

static ig_reg immediate(ig_expr *e, const ig_value *x)
{
    ingot_dtype dtype = x->type.dtype;
    const void *data = x->node->constant.data;
    return ig_dtype_is_float(dtype) ? ig_expr_real(e, dtype, ig_get_real(data, dtype, 0))
                                    : ig_expr_integer(e, dtype, ig_get_integer(data, dtype, 0));
}

ig_type ig_onnx_load(ig_expr *e, ig_value *const *values, int count, ig_reg *loaded)
{
    ig_value *broadcast[IG_ONNX_MAX_INPUTS];
    memcpy(broadcast, values, (size_t)count * sizeof *values);
    ig_broadcast_all(e->b, broadcast, count);
    for (int i = 0; i < count; i++)
        loaded[i] = is_lone_constant(e->b, values[i]) ? immediate(e, values[i])
                                                      : ig_expr_load(e, broadcast[i]);
    return broadcast[0]->type;
}

ig_value *ig_onnx_combine(ig_builder *b, ig_scalar_op op, ig_value *x, ig_value *y,
                          ingot_dtype dtype)
{
    ig_expr e = {.b = b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, (ig_value *[]){x, y}, 2, args);
    type.dtype = dtype;
    return ig_map(&e, ig_expr_binary(&e, op, args[0], args[1]), &type);
}

ig_value *ig_onnx_stored_as(ig_builder *b, ig_value *x, ingot_dtype dtype)
{
    if (x->type.dtype == dtype) return x;
    return ig_register_type(dtype) == x->type.dtype ? ig_copy(b, x, dtype) : ig_cast(b, x, dtype);
}

ig_value *ig_onnx_power(ig_builder *b, ig_value *x, double p)
{
    ig_type type = x->type;
    type.dtype = ig_register_type(type.dtype);
    ig_expr e = {.b = b};
    ig_reg size = ig_expr_unary(&e, IG_ABS, ig_expr_load(&e, x));
    return ig_map(&e, ig_expr_with(&e, IG_POW, size, p), &type);
}

ig_value *ig_onnx_mean(ig_builder *b, ig_value *x, unsigned axes, bool keep_axes, ingot_dtype dtype)
{
    ig_dim count = IG_ONE;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (axes >> axis & 1) count = ig_dim_mul(b->dims, count, x->type.dims[axis]);
    ig_value *sum = ig_reduce_axes(b, IG_REDUCE_SUM, x, axes, keep_axes);
    ig_expr e = {.b = b};
    ig_reg total = ig_expr_load(&e, sum), divisor = ig_expr_dim(&e, dtype, count);
    ig_type type = sum->type;
    type.dtype = dtype;
    if (!ig_dtype_is_float(dtype))
        return ig_map(&e, ig_expr_binary(&e, IG_DIV, total, divisor), &type);
    ig_reg share = ig_expr_binary(&e, IG_DIV, ig_expr_real(&e, dtype, 1), divisor);
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, total, share), &type);
}
