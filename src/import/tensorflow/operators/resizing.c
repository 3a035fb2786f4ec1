/* Resizing pictures. By default TensorFlow shifts by no half pixel. */
#include "graph/building.h"
#include "import/tensorflow/lowering.h"

/* TensorFlow multiplies by the ratio of the sizes in FP32, where the IR's resize divides by its
 * inverse. The two round alike only where that ratio is exact. */
static bool grows_by_power_of_two(ig_dims *pool, ig_dim from, ig_dim to)
{
    int64_t factor = ig_dim_const_or(pool, ig_dim_div(pool, to, from), 0);
    return factor > 0 && !(factor & (factor - 1)) && ig_dim_affine(pool, from, factor, 0) == to;
}

static ig_value *nearest(ig_builder *b, ig_value *x, const ig_type *type, ig_resize_mapping mapping)
{
    ig_expr e = {.b = b};
    ig_reg at[4];
    for (int axis = 0; axis < 4; axis++) at[axis] = ig_expr_coord(&e, INGOT_INT32, axis);
    for (int axis = 2; axis < 4; axis++) {
        ig_reg from = ig_expr_dim(&e, INGOT_FLOAT32, x->type.dims[axis]),
               to = ig_expr_dim(&e, INGOT_FLOAT32, type->dims[axis]);
        ig_reg place = ig_expr_cast(&e, INGOT_FLOAT32, at[axis]);
        if (mapping == IG_TF_HALF_PIXEL_FOR_NN) place = ig_expr_with(&e, IG_ADD, place, 0.5);
        if (mapping == IG_ALIGN_CORNERS) {
            from = ig_expr_with(&e, IG_SUB, from, 1);
            to = ig_expr_with(&e, IG_MAX, ig_expr_with(&e, IG_SUB, to, 1), 1);
        }
        place = ig_expr_binary(&e, IG_MUL, place, ig_expr_binary(&e, IG_DIV, from, to));
        if (mapping == IG_ALIGN_CORNERS) {
            /* Halves go up. Doubling is exact, whether or not it is fused with the product. */
            place = ig_expr_unary(&e, IG_FLOOR, ig_expr_with(&e, IG_MUL, place, 2));
            place = ig_expr_with(&e, IG_MUL, ig_expr_with(&e, IG_ADD, place, 1), 0.5);
        }
        at[axis] = ig_expr_cast(&e, INGOT_INT32, place);
    }
    return ig_map(&e, ig_expr_fetch(&e, x, at), type);
}

ig_value *ig_tf_resize(ig_tf_lowering *op, const ig_tf_node *node, ig_value *x, ig_value *size)
{
    ig_builder *b = op->b;
    const ig_dim *sides = ig_tf_sizes(op, size, "size", 2);
    if (!sides || !ig_onnx_check_rank(op->onnx, x, 4, 4)) return x;
    bool linear = ig_tf_is(node, "ResizeBilinear"), corners = ig_tf_int(node, "align_corners", 0),
         centres = ig_tf_int(node, "half_pixel_centers", 0);
    if (corners && centres) return IG_INVALID(op, "it aligns both the corners and the centres");
    ig_resize resize = {linear ? IG_RESIZE_LINEAR : IG_RESIZE_NEAREST,
                        corners    ? IG_ALIGN_CORNERS
                        : !centres ? IG_ASYMMETRIC
                        : linear   ? IG_HALF_PIXEL
                                   : IG_TF_HALF_PIXEL_FOR_NN,
                        IG_ROUND_DOWN, .axes = 1U << 2 | 1U << 3};
    x = ig_tf_channels_second(b, linear ? ig_cast(b, x, INGOT_FLOAT32) : x);
    ig_type type = x->type;
    bool exact = !corners;
    for (int i = 0; i < 2; i++) {
        ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, ig_dim_min(b->dims, sides[i], type.dims[2 + i]),
                     "a picture has no pixels", &x->type, NULL);
        exact &= grows_by_power_of_two(b->dims, type.dims[2 + i], sides[i]);
        type.dims[2 + i] = sides[i];
    }
    if (!ig_builder_ok(b)) return x;
    return ig_tf_channels_last(b, linear || exact ? ig_resize_to(b, x, &resize, type.dims)
                                                  : nearest(b, x, &type, resize.mapping));
}

static ig_value *lower_resize(ig_tf_lowering *op)
{
    return ig_tf_resize(op, op->node, op->inputs[0], op->inputs[1]);
}

const ig_tf_operator ig_tf_resizing[] = {
    {"ResizeBilinear", lower_resize, 2, NULL},
    {"ResizeNearestNeighbor", lower_resize, 2, NULL},
    {0},
};
