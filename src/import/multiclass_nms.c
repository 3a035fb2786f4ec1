#include "import/multiclass_nms.h"

#include "graph/building.h"
#include "graph/vision.h"
#include "import/inlining.h"
#include "import/rising.h"

#include <math.h>

/* ---- Candidates ---- */

typedef struct {
    ig_builder *b;
    const ig_multiclass_nms *nms;
    ig_dim batch, anchors, classes, limit;
    ig_value *boxes, *scores; /* clipped; before the activation */
    ig_rising activation;
    float min_score; /* before the activation */
} lowering;

static ig_reg coordinate(ig_expr *e, int axis)
{
    return ig_expr_coord(e, INGOT_INT32, axis);
}

static ig_reg whole(ig_expr *e, int64_t value)
{
    return ig_expr_integer(e, INGOT_INT32, value);
}

static ig_value *decoded_boxes(ig_builder *b, const ig_multiclass_nms *nms)
{
    ig_expr e = {.b = b};
    ig_type type = ig_type_of(INGOT_FLOAT32, 4, nms->boxes->type.dims);
    ig_reg at[] = {coordinate(&e, 0), coordinate(&e, 1), coordinate(&e, 2), coordinate(&e, 3)};
    ig_reg edge = ig_inline_element(&e, nms->boxes, at);
    if (!nms->window) return ig_map(&e, edge, &type);
    ig_reg axis = ig_expr_with(&e, IG_REM, at[3], 2), far = ig_expr_with(&e, IG_ADD, axis, 2);
    edge = ig_expr_binary(&e, IG_MIN, edge,
                          ig_inline_element(&e, nms->window, (ig_reg[]){at[0], far}));
    edge = ig_expr_binary(&e, IG_MAX, edge,
                          ig_inline_element(&e, nms->window, (ig_reg[]){at[0], axis}));
    return ig_map(&e, edge, &type);
}

/* Of the box at the point's first two coordinates. */
static ig_reg has_area(ig_expr *e, ig_value *boxes, ig_reg class)
{
    ig_reg sides[2];
    for (int axis = 0; axis < 2; axis++) {
        ig_reg at[] = {coordinate(e, 0), coordinate(e, 1), class, whole(e, axis)};
        ig_reg low = ig_expr_fetch(e, boxes, at);
        at[3] = whole(e, 2 + axis);
        sides[axis] = ig_expr_binary(e, IG_SUB, ig_expr_fetch(e, boxes, at), low);
    }
    return ig_expr_binary(e, IG_LESS, ig_expr_real(e, INGOT_FLOAT32, 0),
                          ig_expr_binary(e, IG_MUL, sides[0], sides[1]));
}

static ig_value *without_empty_boxes(const lowering *l)
{
    ig_expr e = {.b = l->b};
    ig_reg score =
        ig_expr_select(&e, has_area(&e, l->boxes, coordinate(&e, 2)), ig_expr_load(&e, l->scores),
                       ig_expr_real(&e, INGOT_FLOAT32, -INFINITY));
    return ig_map(&e, score, &l->scores->type);
}

/* [N, anchors]. The whole device finds the few anchors that a picture's NMS has to look at. */
static ig_value *anchors_that_pass(const lowering *l, bool need_area)
{
    ig_expr each = {.b = l->b}, after = {.b = l->b};
    ig_reg score = ig_expr_load(&each, l->scores), best = ig_expr_acc(&after, INGOT_FLOAT32);
    /* A NaN hides the best of the other scores, so it passes too. */
    ig_reg any =
        ig_expr_unary(&after, IG_NOT, ig_expr_with(&after, IG_LESS_EQUAL, best, l->min_score));
    if (need_area)
        any = ig_expr_binary(&after, IG_AND, any, has_area(&after, l->boxes, whole(&after, 0)));
    ig_node node = {
        .op = IG_OP_REDUCE, .output_count = 1, .reduce = {IG_REDUCE_MAX, 1, {l->classes}}};
    return ig_emit_with(l->b, &node, &(ig_type){INGOT_BOOL, 2, {l->batch, l->anchors}},
                        (ig_formula){&each, score}, (ig_formula){&after, any});
}

/* ---- Choosing. Each way gives anchor * classes + class, or -1, for [N, limit] ---- */

static ig_value *suppress(const lowering *l, ig_value *boxes, ig_value *scores, ig_value *classes,
                          ig_value *mask, float max_iou, ig_dim limit)
{
    ig_value *operands[] = {boxes, scores, classes,
                            ig_const_real(l->b, INGOT_FLOAT32, l->min_score),
                            ig_const_real(l->b, INGOT_FLOAT32, max_iou)};
    return ig_nms_among(l->b, operands, mask, (ig_overlap){.format = INGOT_BOX_CORNERS}, limit);
}

static ig_value *choose_at_once(const lowering *l, ig_value *mask, ig_value **counts)
{
    ig_expr e = {.b = l->b};
    ig_value *classes = ig_map(&e, l->nms->across_classes ? whole(&e, 0) : coordinate(&e, 0),
                               &(ig_type){INGOT_INT32, 1, {l->classes}});
    ig_value *kept = suppress(l, l->boxes, l->scores, classes, mask, l->nms->max_iou, l->limit);
    *counts = kept->node ? kept->node->outputs[1] : kept;
    return kept;
}

/* x [N, anchors, classes or 1, ...] as [N * classes, anchors, ...]. */
static ig_value *by_class(const lowering *l, ig_value *x)
{
    int rank = x->type.rank;
    ig_dim each[] = {l->batch, l->anchors, l->classes, x->type.dims[3]};
    ig_dim dims[] = {ig_dim_mul(l->b->dims, l->batch, l->classes), l->anchors, each[3]};
    x = ig_transpose(l->b, ig_broadcast(l->b, x, rank, each), (const int[]){0, 2, 1, 3});
    return ig_reshape(l->b, x, rank - 1, dims);
}

/* Where a class can reach its own limit, each class is suppressed alone and the best are merged. */
static ig_value *choose_by_class(const lowering *l, ig_value *mask, ig_value **counts)
{
    ig_builder *b = l->b;
    ig_dim each = ig_dim_const(b->dims, l->nms->class_limit);
    ig_value *one_class = ig_const_integer(b, INGOT_INT32, 0);
    mask = ig_reshape(b, mask, 3, (ig_dim[]){l->batch, l->anchors, IG_ONE});
    ig_value *kept = suppress(l, by_class(l, l->boxes), by_class(l, l->scores), one_class,
                              by_class(l, mask), l->nms->max_iou, each);
    ig_type all = {INGOT_FLOAT32, 2, {l->batch, ig_dim_mul(b->dims, l->classes, each)}};
    kept = ig_reshape(b, kept, 2, all.dims);

    ig_expr e = {.b = b};
    ig_reg at[] = {coordinate(&e, 0), ig_expr_load(&e, kept),
                   ig_expr_with(&e, IG_DIV, coordinate(&e, 1), (double)l->nms->class_limit)};
    ig_reg score = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, at[1], 0),
                                  ig_expr_real(&e, INGOT_FLOAT32, -INFINITY),
                                  ig_expr_fetch(&e, l->scores, at));
    ig_value *no_boxes =
        ig_broadcast(b, ig_const_real(b, INGOT_FLOAT32, 0), 3,
                     (ig_dim[]){all.dims[0], all.dims[1], ig_dim_const(b->dims, 4)});
    ig_value *best = suppress(l, no_boxes, ig_map(&e, score, &all), one_class, NULL,
                              IG_NO_SUPPRESSION, l->limit);
    *counts = best->node ? best->node->outputs[1] : best;

    e = (ig_expr){.b = b};
    ig_reg place = ig_expr_load(&e, best);
    ig_reg anchor = ig_expr_fetch(&e, kept, (ig_reg[]){coordinate(&e, 0), place});
    ig_reg number = ig_expr_binary(
        &e, IG_ADD, ig_expr_binary(&e, IG_MUL, anchor, ig_expr_dim(&e, INGOT_INT32, l->classes)),
        ig_expr_with(&e, IG_DIV, place, (double)l->nms->class_limit));
    return ig_map(&e, ig_expr_select(&e, ig_expr_with(&e, IG_LESS, place, 0), place, number),
                  &best->type);
}

/* ---- Results ---- */

typedef enum { BOXES, SCORES, CLASSES } field;

static ig_value *gather(const lowering *l, ig_value *numbers, field wanted)
{
    ig_expr e = {.b = l->b};
    ig_type type = {wanted == CLASSES ? INGOT_INT32 : INGOT_FLOAT32, 2, {l->batch, l->limit}};
    ig_reg number = ig_expr_fetch(&e, numbers, (ig_reg[]){coordinate(&e, 0), coordinate(&e, 1)});
    ig_reg classes = ig_expr_dim(&e, INGOT_INT32, l->classes);
    ig_reg at[4] = {coordinate(&e, 0), ig_expr_binary(&e, IG_DIV, number, classes),
                    ig_expr_binary(&e, IG_REM, number, classes)};
    ig_reg value = at[2];
    if (wanted == SCORES)
        value = ig_apply_rising(&e, &l->activation, ig_expr_fetch(&e, l->scores, at));
    if (wanted == BOXES) {
        type.dims[type.rank++] = ig_dim_const(l->b->dims, 4);
        at[3] = coordinate(&e, 2);
        value = ig_expr_fetch(&e, l->boxes, at);
    }
    ig_reg unused = ig_expr_with(&e, IG_LESS, number, 0);
    return ig_map(&e, ig_expr_select(&e, unused, ig_expr_integer(&e, type.dtype, 0), value), &type);
}

/* Gives the operands the very same sizes. */
static bool fit_operands(ig_builder *b, ig_multiclass_nms *nms)
{
    const ig_type *boxes = &nms->boxes->type, *scores = &nms->scores->type;
    ig_complaint complaint = {"NMS needs float boxes [N, anchors, 1 or classes, 4] and scores [N, "
                              "anchors, classes]",
                              boxes, scores};
    if (boxes->rank != 4 || scores->rank != 3 || ig_register_type(boxes->dtype) != INGOT_FLOAT32 ||
        ig_register_type(scores->dtype) != INGOT_FLOAT32)
        ig_fail_on_shapes(b, complaint.problem, boxes, scores);
    if (nms->limit < 1 || nms->class_limit < 1 || nms->limit > INT32_MAX)
        ig_builder_fail(b, INGOT_INVALID_FILE, "a limit on detections is not from 1 to 2^31 - 1");
    if (!ig_builder_ok(b)) return false;
    ig_dim four = ig_dim_const(b->dims, 4);
    ig_dim dims[] = {scores->dims[0], scores->dims[1],
                     boxes->dims[2] == IG_ONE ? IG_ONE : scores->dims[2], four};
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, ig_dim_mul(b->dims, dims[1], scores->dims[2]),
                 "NMS needs an anchor and a class", scores, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_product(b->dims, dims, 4),
                 ig_dim_const(b->dims, INT32_MAX), "the batch has too many boxes", boxes, NULL);
    nms->boxes = ig_coerce(b, nms->boxes, dims, complaint);
    if (nms->window) nms->window = ig_broadcast(b, nms->window, 2, (ig_dim[]){dims[0], four});
    return ig_builder_ok(b);
}

ig_detections ig_lower_multiclass_nms(ig_builder *b, const ig_multiclass_nms *nms)
{
    ig_detections found = {&b->placeholder, &b->placeholder, &b->placeholder, &b->placeholder};
    ig_multiclass_nms fitted = *nms;
    if (!fit_operands(b, &fitted)) return found;
    const ig_dim *dims = nms->scores->type.dims;
    lowering l = {b,       &fitted, dims[0],
                  dims[1], dims[2], .limit = ig_dim_const(b->dims, nms->limit)};
    l.boxes = decoded_boxes(b, &fitted);
    l.scores = ig_peel_rising(b, nms->scores, &l.activation);
    l.min_score = ig_threshold_before(&l.activation, nms->min_score);
    bool shared_boxes = fitted.boxes->type.dims[2] == IG_ONE;
    if (nms->window && !shared_boxes) l.scores = without_empty_boxes(&l);
    ig_value *mask = anchors_that_pass(&l, nms->window && shared_boxes);
    bool may_fill_a_class =
        nms->class_limit < nms->limit && nms->class_limit < ig_dim_high(b->dims, l.anchors);
    ig_value *numbers =
        (may_fill_a_class ? choose_by_class : choose_at_once)(&l, mask, &found.counts);
    found.boxes = gather(&l, numbers, BOXES);
    found.scores = gather(&l, numbers, SCORES);
    found.classes = gather(&l, numbers, CLASSES);
    return found;
}
