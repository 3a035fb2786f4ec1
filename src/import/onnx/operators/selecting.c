/* Operators that keep some elements, so that the data decide the size of the result. */
#include "graph/vision.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <float.h>
#include <math.h>

/* The coordinate on axis `which`, a register, of a row-major index into these sizes. */
static ig_reg coordinate_of(ig_expr *e, ig_reg index, ig_reg which, int rank, const ig_dim *dims)
{
    ig_reg stride = ig_expr_integer(e, INGOT_INT32, 1), size = stride;
    for (int axis = 0; axis < rank; axis++) {
        ig_reg here = ig_expr_with(e, IG_EQUAL, which, axis);
        ig_dim inner = ig_dim_product(e->b->dims, dims + axis + 1, rank - axis - 1);
        stride = ig_expr_select(e, here, ig_expr_dim(e, INGOT_INT32, inner), stride);
        size = ig_expr_select(e, here, ig_expr_dim(e, INGOT_INT32, dims[axis]), size);
    }
    if (rank == 1) return index;
    return ig_expr_binary(e, IG_REM, ig_expr_binary(e, IG_DIV, index, stride), size);
}

static ig_value *lower_non_zero(ig_lowering *op)
{
    ig_builder *b = op->b;
    const ig_type *x = &op->inputs[0]->type;
    ig_value *found = ig_onnx_true_indices(op, ig_cast(b, op->inputs[0], INGOT_BOOL));
    ig_type type = {INGOT_INT64, 2, {ig_dim_const(b->dims, x->rank), found->type.dims[0]}};
    ig_expr e = {.b = b};
    ig_reg index = ig_onnx_load_along(&e, found, (int[]){1}, &type);
    ig_reg at = coordinate_of(&e, index, ig_expr_coord(&e, INGOT_INT32, 0), x->rank, x->dims);
    return ig_map(&e, ig_expr_cast(&e, INGOT_INT64, at), &type);
}

static ig_value *lower_compress(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0], *condition = op->inputs[1];
    if (!ig_onnx_find(op, "axis", IG_ONNX_INT)) x = ig_onnx_flatten(b, x);
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank);
    if (condition->type.dtype != INGOT_BOOL)
        return IG_INVALID(op, "the condition must be bool, not %s",
                          ingot_dtype_name(condition->type.dtype));
    if (!ig_onnx_check_rank(op, condition, 1, 1)) return x;
    ig_dim length = ig_dim_min(b->dims, condition->type.dims[0], x->type.dims[axis]);
    condition = ig_slice(b, condition, 0, IG_ZERO, length, 1);
    return ig_onnx_take(b, x, axis, ig_onnx_true_indices(op, condition));
}

/* ONNX takes any two opposite corners; the layer wants the smaller first. */
static ig_value *ordered_corners(ig_builder *b, ig_value *boxes)
{
    ig_expr e = {.b = b};
    ig_reg at[3];
    for (int axis = 0; axis < 3; axis++) at[axis] = ig_expr_coord(&e, INGOT_INT32, axis);
    ig_reg is_first = ig_expr_with(&e, IG_LESS, at[2], 2), own = ig_expr_load(&e, boxes);
    at[2] = ig_expr_with(&e, IG_XOR, at[2], 2);
    ig_reg opposite = ig_expr_fetch(&e, boxes, at);
    return ig_map(&e,
                  ig_expr_select(&e, is_first, ig_expr_binary(&e, IG_MIN, own, opposite),
                                 ig_expr_binary(&e, IG_MAX, own, opposite)),
                  &boxes->type);
}

static bool check_float(ig_lowering *op, const ig_value *x, const char *name)
{
    if (ig_register_type(x->type.dtype) != INGOT_FLOAT32)
        IG_INVALID(op, "'%s' must be float32, not %s", name, ingot_dtype_name(x->type.dtype));
    return ig_builder_ok(op->b);
}

static ig_value *threshold(ig_lowering *op, ig_value *x, const char *name, double otherwise)
{
    if (!x) return ig_const_real(op->b, INGOT_FLOAT32, otherwise);
    check_float(op, x, name);
    ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_product(op->b->dims, x->type.dims, x->type.rank),
                 IG_ONE, "a threshold must be one number", &x->type, NULL);
    return ig_reshape(op->b, x, 0, x->type.dims);
}

static ig_value *at_least(ig_builder *b, ig_value *x, double least)
{
    ig_expr e = {.b = b};
    ig_type type = x->type;
    type.dtype = INGOT_FLOAT32;
    return ig_map(&e, ig_expr_with(&e, IG_MAX, ig_expr_load(&e, x), least), &type);
}

static ig_dim boxes_per_class(ig_lowering *op, ig_dim boxes)
{
    ig_dims *pool = op->b->dims;
    ig_onnx_list limit = ig_onnx_integers(op, "max_output_boxes_per_class", op->inputs[2]);
    if (limit.count > 1) IG_INVALID(op, "'max_output_boxes_per_class' must be one number");
    return limit.count ? ig_dim_min(pool, ig_dim_max(pool, limit.items[0], IG_ZERO), boxes)
                       : IG_ZERO;
}

/* [batch * classes, limit]: the boxes kept, best first, and then -1s. */
static ig_value *suppress_each_class(ig_lowering *op, ig_value *boxes, ig_value *scores)
{
    ig_builder *b = op->b;
    const ig_dim *dims = scores->type.dims;
    int64_t centred = ig_onnx_int(op, "center_point_box", 0);
    if (centred != 0 && centred != 1) return IG_INVALID(op, "'center_point_box' must be 0 or 1");
    ig_dim four = boxes->type.dims[2],
           flat[] = {ig_dim_mul(b->dims, dims[0], dims[1]), dims[2], ig_dim_const(b->dims, 4)};
    if (!centred) boxes = ordered_corners(b, boxes);
    boxes = ig_reshape(b, boxes, 4, (ig_dim[]){dims[0], IG_ONE, dims[2], four});
    boxes = ig_broadcast(b, boxes, 4, (ig_dim[]){dims[0], dims[1], dims[2], four});
    /* Without a threshold, even a score of minus infinity counts. */
    if (!op->inputs[4]) scores = at_least(b, scores, -FLT_MAX);
    ig_value *operands[] = {ig_reshape(b, boxes, 3, flat), ig_reshape(b, scores, 2, flat),
                            ig_const_integer(b, INGOT_INT32, 0), NULL, NULL};
    operands[3] = threshold(op, op->inputs[4], "score_threshold", -INFINITY);
    operands[4] = at_least(b, threshold(op, op->inputs[3], "iou_threshold", 0), 0);
    return ig_nms(b, operands, centred ? INGOT_BOX_CENTRE : INGOT_BOX_CORNERS,
                  boxes_per_class(op, dims[2]));
}

static ig_value *lower_non_max_suppression(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *boxes = op->inputs[0], *scores = op->inputs[1];
    const ig_dim *dims = scores->type.dims;
    if (!check_float(op, boxes, "boxes") || !check_float(op, scores, "scores") ||
        !ig_onnx_check_rank(op, scores, 3, 3) ||
        !ig_onnx_check_shape(op, boxes, 3, (ig_dim[]){dims[0], dims[2], ig_dim_const(b->dims, 4)},
                             "the boxes must be [batch, count, 4] for scores of "
                             "[batch, classes, count]"))
        return boxes;
    ig_value *kept = suppress_each_class(op, boxes, scores);
    ig_dim slots[] = {dims[0], dims[1], kept->type.dims[1]};
    kept = ig_onnx_flatten(b, kept);
    ig_value *found = ig_onnx_true_indices(
        op, ig_binary(b, IG_LESS_EQUAL, ig_const_integer(b, INGOT_INT32, 0), kept));
    if (!ig_builder_ok(b)) return boxes;
    ig_type type = {INGOT_INT64, 2, {found->type.dims[0], ig_dim_const(b->dims, 3)}};
    ig_expr e = {.b = b};
    ig_reg slot = ig_onnx_load_along(&e, found, (int[]){0}, &type);
    ig_reg column = ig_expr_coord(&e, INGOT_INT32, 1), box = ig_expr_fetch(&e, kept, &slot);
    ig_reg group = coordinate_of(&e, slot, column, 3, slots);
    ig_reg entry = ig_expr_select(&e, ig_expr_with(&e, IG_EQUAL, column, 2), box, group);
    return ig_map(&e, ig_expr_cast(&e, INGOT_INT64, entry), &type);
}

const ig_onnx_operator ig_onnx_selecting[] = {
    {"Compress", lower_compress, 2, 2, IG_TAKES_ANY, 0},
    {"NonMaxSuppression", lower_non_max_suppression, 2, 5, IG_TAKES_FLOAT, 0},
    {"NonZero", lower_non_zero, 1, 1, IG_TAKES_ANY, 0},
    {0},
};
