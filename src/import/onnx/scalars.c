#include "import/onnx/scalars.h"

#include "graph/control.h"

ig_reg ig_onnx_everywhere(ig_expr *e, ig_value *operand, const ig_type *domain, ingot_dtype dtype)
{
    ig_value *scalar = ig_reshape(e->b, operand, 0, NULL);
    ig_value *spread = ig_broadcast(e->b, scalar, domain->rank, domain->dims);
    return ig_expr_cast(e, dtype, ig_expr_load(e, spread));
}

ig_dim ig_onnx_size_operand(ig_lowering *op, int input, const char *name)
{
    ig_value *scalar = ig_cast(op->b, ig_reshape(op->b, op->inputs[input], 0, NULL), INGOT_INT64);
    ig_onnx_list list = ig_onnx_integers(op, name, scalar);
    if (list.count != 1) return IG_ZERO;
    if (ig_dim_low(op->b->dims, list.items[0]) > IG_SYMBOL_MAX)
        IG_INVALID(op, "'%s' is too large", name);
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, list.items[0], "a size is negative", NULL, NULL);
    return ig_dim_max(op->b->dims, list.items[0], IG_ZERO);
}

void ig_begin_counted_loop(ig_builder *b, ig_counted_loop *loop, ig_dim trips)
{
    const ig_type counter = {.dtype = INGOT_INT64};
    loop->limit = ig_dims_tensor(b, &counter, &trips);
    loop->always = ig_const_integer(b, INGOT_BOOL, 1);
    loop->body = ig_begin_region(b);
    loop->trip = ig_region_argument(b, &counter);
    for (int i = 0; i < loop->count; i++) {
        loop->first[i] = loop->states[i];
        loop->states[i] = ig_region_argument(b, &loop->first[i]->type);
    }
}

ig_value *ig_end_counted_loop(ig_builder *b, ig_counted_loop *loop, ig_value *layer)
{
    ig_value *results[IG_MOST_STATES + 2] = {loop->always};
    for (int i = 0; i < loop->count; i++) results[1 + i] = loop->states[i];
    results[1 + loop->count] = layer;
    ig_end_region(b, results, 1 + loop->count + (layer != NULL));
    ig_value *result = ig_loop(b, loop->limit, loop->always, loop->first, loop->count, loop->body);
    bool ok = ig_builder_ok(b);
    for (int i = 0; i < loop->count; i++) loop->states[i] = ok ? result->node->outputs[i] : result;
    if (!layer) return NULL;
    return ok ? result->node->outputs[loop->count] : result;
}
