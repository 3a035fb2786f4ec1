/* The rules that TensorRT's plugins add around an NMS within each class. */
#include "graph/building.h"
#include "graph/vision.h"
#include "import/onnx/tensorrt/tensorrt.h"

bool ig_trt_check_floats(ig_lowering *op)
{
    for (int i = 0; i < op->node->input_count; i++)
        if (op->inputs[i] && ig_register_type(op->inputs[i]->type.dtype) != INGOT_FLOAT32)
            IG_INVALID(op, "input %d must be float32 or float16, not %s", i,
                       ingot_dtype_name(op->inputs[i]->type.dtype));
    return ig_builder_ok(op->b);
}

ig_value *ig_trt_fields(ig_builder *b, ig_value *x, int index, int count)
{
    return ig_slice(b, x, x->type.rank - 1, ig_dim_const(b->dims, index),
                    ig_dim_const(b->dims, count), 1);
}

ig_value *ig_trt_join(ig_builder *b, ig_value *first, ig_value *second)
{
    return ig_concat(b, (ig_value *[]){first, second}, 2, first->type.rank - 1);
}

ig_value *ig_trt_corners(ig_builder *b, ig_value *centres, ig_value *sizes)
{
    ig_value *halves = ig_binary(b, IG_MUL, sizes, ig_const_real(b, INGOT_FLOAT32, 0.5));
    return ig_trt_join(b, ig_binary(b, IG_SUB, centres, halves),
                       ig_binary(b, IG_ADD, centres, halves));
}

static ig_value *only_where(ig_expr *e, ig_reg condition, ig_value *scores)
{
    ig_reg none = ig_expr_real(e, INGOT_FLOAT32, -INFINITY);
    return ig_map(e, ig_expr_select(e, condition, ig_expr_load(e, scores), none), &scores->type);
}

static ig_value *without_class(ig_builder *b, ig_value *scores, int64_t class)
{
    ig_expr e = {.b = b};
    ig_reg is_it = ig_expr_with(&e, IG_EQUAL, ig_expr_coord(&e, INGOT_INT32, 2), (double)class);
    return only_where(&e, ig_expr_unary(&e, IG_NOT, is_it), scores);
}

/* An NMS that suppresses nothing sorts only the scores that pass, and so finds each class's last.
 */
static ig_value *best_of_each_class(ig_builder *b, ig_value *scores, float least, int64_t count)
{
    const ig_dim *dims = scores->type.dims;
    ig_dim rows[] = {ig_dim_mul(b->dims, dims[0], dims[2]), dims[1], ig_dim_const(b->dims, 4)};
    ig_value *operands[] = {ig_broadcast(b, ig_const_real(b, INGOT_FLOAT32, 0), 3, rows),
                            ig_reshape(b, ig_transpose(b, scores, (int[]){0, 2, 1}), 2, rows),
                            ig_const_integer(b, INGOT_INT32, 0),
                            ig_const_real(b, INGOT_FLOAT32, least),
                            ig_const_real(b, INGOT_FLOAT32, IG_NO_SUPPRESSION)};
    ig_value *best = ig_nms(b, operands, INGOT_BOX_CORNERS, ig_dim_const(b->dims, count));
    ig_type each = {INGOT_FLOAT32, 3, {dims[0], IG_ONE, dims[2]}};
    ig_value *lasts = ig_reshape(b, ig_trt_fields(b, best, (int)count - 1, 1), 3, each.dims);

    ig_expr at = {.b = b}, e = {.b = b};
    ig_reg place[] = {ig_expr_coord(&at, INGOT_INT32, 0), ig_expr_load(&at, lasts),
                      ig_expr_coord(&at, INGOT_INT32, 2)};
    ig_reg bar = ig_expr_select(&at, ig_expr_with(&at, IG_LESS, place[1], 0),
                                ig_expr_real(&at, INGOT_FLOAT32, -INFINITY),
                                ig_expr_fetch(&at, scores, place));
    bar = ig_expr_load(&e, ig_broadcast(b, ig_map(&at, bar, &each), 3, dims));
    ig_reg score = ig_expr_load(&e, scores);
    ig_reg early = ig_expr_binary(&e, IG_LESS_EQUAL, ig_expr_coord(&e, INGOT_INT32, 1),
                                  ig_expr_load(&e, ig_broadcast(b, lasts, 3, dims)));
    ig_reg enters = ig_expr_select(&e, early, ig_expr_binary(&e, IG_LESS_EQUAL, bar, score),
                                   ig_expr_binary(&e, IG_LESS, bar, score));
    return only_where(&e, enters, scores);
}

static ig_value *with_far_corner_moved(ig_builder *b, ig_value *boxes, float by)
{
    float *shift;
    ig_value *shifts =
        ig_const_new(b, &(ig_type){INGOT_FLOAT32, 1, {ig_dim_const(b->dims, 4)}}, (void **)&shift);
    if (shift) shift[2] = shift[3] = by;
    return ig_binary(b, IG_ADD, boxes, shifts);
}

static ig_value *in_used_rows(ig_builder *b, ig_value *x, ig_value *counts, double otherwise)
{
    ig_expr e = {.b = b};
    ig_reg used = ig_expr_binary(&e, IG_LESS, ig_expr_coord(&e, INGOT_INT32, 1),
                                 ig_onnx_load_along(&e, counts, (int[]){0}, &x->type));
    return ig_map(
        &e,
        ig_expr_select(&e, used, ig_expr_load(&e, x), ig_expr_real(&e, x->type.dtype, otherwise)),
        &x->type);
}

ig_detections ig_trt_suppress(ig_lowering *op, ig_trt_nms rules, int unused_class)
{
    ig_builder *b = op->b;
    ig_multiclass_nms *nms = &rules.nms;
    nms->class_limit = nms->limit;
    if (!ig_builder_ok(b)) return ig_lower_multiclass_nms(b, nms);
    if (rules.background >= 0) nms->scores = without_class(b, nms->scores, rules.background);
    if (rules.candidates && rules.candidates < ig_dim_high(b->dims, nms->scores->type.dims[1]))
        nms->scores = best_of_each_class(b, nms->scores, nms->min_score, rules.candidates);
    if (rules.inclusive) nms->boxes = with_far_corner_moved(b, nms->boxes, 1);
    ig_detections found = ig_lower_multiclass_nms(b, nms);
    if (!ig_builder_ok(b)) return found;
    if (rules.inclusive)
        found.boxes = in_used_rows(b, with_far_corner_moved(b, found.boxes, -1), found.counts, 0);
    if (rules.clips) {
        found.boxes = ig_binary(b, IG_MAX, found.boxes, ig_const_real(b, INGOT_FLOAT32, 0));
        found.boxes = ig_binary(b, IG_MIN, found.boxes, ig_const_real(b, INGOT_FLOAT32, 1));
    }
    if (unused_class) found.classes = in_used_rows(b, found.classes, found.counts, unused_class);
    return found;
}
