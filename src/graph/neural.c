#include "graph/neural.h"

#include "graph/building.h"

ig_value *ig_along_channels(ig_builder *b, const ig_value *x, ig_value *vector)
{
    const char *problem = "a parameter needs one value for each channel";
    if (!ig_check_axis(b, x, 1) || !ig_check_same_register(b, x, vector)) return &b->placeholder;
    if (vector->type.rank != 1) return ig_fail_on_shapes(b, problem, &vector->type, &x->type);
    ig_add_guard(b, IG_GUARD_EQUAL, vector->type.dims[0], x->type.dims[1], problem, &vector->type,
                 &x->type);
    ig_view view = ig_identity_view(0);
    view.source[1] = 0;
    view.step[1] = IG_ONE;
    return ig_view_of(b, vector, &view, x->type.rank, x->type.dims);
}

ig_value *ig_scale_channels(ig_builder *b, ig_value *x, ig_value *scale, ig_value *shift)
{
    ig_expr e = {.b = b};
    ig_reg y = ig_expr_load(&e, x);
    if (scale) y = ig_expr_binary(&e, IG_MUL, y, ig_expr_load(&e, ig_along_channels(b, x, scale)));
    if (shift) y = ig_expr_binary(&e, IG_ADD, y, ig_expr_load(&e, ig_along_channels(b, x, shift)));
    return ig_map(&e, y, &x->type);
}

ig_value *ig_batch_norm(ig_builder *b, ig_value *x, ig_value *const parameters[4], double epsilon)
{
    enum { SCALE, SHIFT, MEAN, VARIANCE, COUNT };
    ig_expr e = {.b = b};
    ig_reg args[COUNT];
    ig_type type = parameters[SCALE]->type;
    type.dtype = ig_register_type(type.dtype);
    for (int i = 0; i < COUNT; i++) {
        if (!ig_same_shape(&type, &parameters[i]->type))
            return ig_fail_on_shapes(b, "the parameters differ in shape", &type,
                                     &parameters[i]->type);
        args[i] = ig_expr_load(&e, parameters[i]);
    }
    ig_reg spread = ig_expr_unary(&e, IG_SQRT, ig_expr_with(&e, IG_ADD, args[VARIANCE], epsilon));
    ig_reg factor = ig_expr_binary(&e, IG_DIV, args[SCALE], spread);
    ig_reg offset =
        ig_expr_binary(&e, IG_SUB, args[SHIFT], ig_expr_binary(&e, IG_MUL, args[MEAN], factor));
    ig_value *scale = ig_map(&e, factor, &type);
    return ig_scale_channels(b, x, scale, ig_map(&e, offset, &type));
}

ig_value *ig_pad_like(ig_builder *b, ig_value *x, const ig_type *like)
{
    if (like->rank != x->type.rank)
        return ig_fail_on_shapes(b, "the tensors differ in rank", &x->type, like);
    ig_pad pad = {.mode = IG_PAD_CONSTANT};
    ig_dim after[INGOT_MAX_RANK] = {0};
    for (int axis = 2; axis < like->rank; axis++) {
        ig_dim missing = ig_dim_sub(b->dims, like->dims[axis], x->type.dims[axis]);
        pad.before[axis] = ig_dim_div(b->dims, missing, ig_dim_const(b->dims, 2));
        after[axis] = ig_dim_sub(b->dims, missing, pad.before[axis]);
    }
    return ig_pad_by(b, x, &pad, after);
}
