/* The layers that choose among results, and the one that reads frames. */
#include "engine/layer.h"
#include "graph/vision.h"

#include <inttypes.h>
#include <math.h>

/* A map's own copy for one reader to take in, so that nothing is stored. It is never rounded to a
 * narrow type, so each copy gives the same values. */
static ig_value *twin_of(ig_builder *b, ig_value *x)
{
    ig_type type = x->type;
    type.dtype = ig_register_type(type.dtype);
    return ig_made_by(x, IG_OP_MAP) ? ig_emit(b, x->node, &type) : x;
}

ingot_tensor *ingot_add_argmax(ingot_network *network, ingot_tensor *tensor, int axis)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "argmax", tensor);
    ig_value *x = ig_value_of(tensor);
    if (!b || !ig_resolve_axis(b, x, &axis)) return NULL;
    ig_dim length = x->type.dims[axis];
    ig_add_guard(b, IG_GUARD_AT_MOST, length, ig_dim_const(b->dims, 1 << 24),
                 "the axis is longer than the 2^24 elements that this layer takes", &x->type, NULL);
    ig_type type = x->type;
    type.dtype = ig_register_type(type.dtype);
    ig_expr numbers = {.b = b}, e = {.b = b}, wrap = {.b = b};
    ig_reg value = ig_expr_load(&numbers, twin_of(b, x)),
           lowest =
               ig_expr_cast(&numbers, type.dtype, ig_expr_real(&numbers, INGOT_FLOAT64, -INFINITY));
    value =
        ig_expr_select(&numbers, ig_expr_binary(&numbers, IG_EQUAL, value, value), value, lowest);
    ig_value *largest =
        ig_reduce_axes(b, IG_REDUCE_MAX, ig_map(&numbers, value, &type), 1u << axis, true);

    /* Where none equals the largest, all are NaN. */
    type.dtype = INGOT_FLOAT32;
    ig_reg found = ig_expr_binary(&e, IG_EQUAL,
                                  ig_expr_load(&e, ig_broadcast(b, largest, type.rank, type.dims)),
                                  ig_expr_load(&e, twin_of(b, x)));
    ig_reg index = ig_expr_select(&e, found, ig_expr_coord(&e, INGOT_FLOAT32, axis),
                                  ig_expr_real(&e, INGOT_FLOAT32, INFINITY));
    ig_value *first = ig_reduce_axes(b, IG_REDUCE_MIN, ig_map(&e, index, &type), 1u << axis, true);
    index = ig_expr_load(&wrap, first);
    index = ig_expr_select(&wrap, ig_expr_with(&wrap, IG_LESS, index, INFINITY), index,
                           ig_expr_real(&wrap, INGOT_FLOAT32, 0));
    type = first->type;
    type.dtype = INGOT_INT32;
    return ig_end_layer(b, ig_map(&wrap, ig_expr_cast(&wrap, INGOT_INT32, index), &type));
}

/* The first axis, all those up to `end`, and the one at `end` if there is one. */
static ig_value *as_rows(ig_builder *b, ig_value *x, int end)
{
    const ig_dim *dims = x->type.dims;
    ig_dim rows[] = {end > 0 ? dims[0] : IG_ONE,
                     end > 1 ? ig_dim_product(b->dims, dims + 1, end - 1) : IG_ONE,
                     dims[end % INGOT_MAX_RANK]};
    return ig_reshape(b, x, end < x->type.rank ? 3 : 2, rows);
}

static ingot_choice choice_of(ig_builder *b, const ig_value *first, int rank, const ig_dim *dims)
{
    if (!ig_builder_ok(b)) return (ingot_choice){0};
    ig_value *values = ig_reshape(b, first->node->outputs[0], rank, dims),
             *indices = ig_reshape(b, first->node->outputs[1], rank, dims);
    return (ingot_choice){ig_end_layer(b, values), ig_end_layer(b, indices)};
}

ingot_choice ingot_add_masked_max(ingot_network *network, ingot_tensor *tensor, ingot_tensor *mask)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "masked_max", tensor);
    ig_value *x = ig_value_of(tensor);
    int last = -1;
    if (!b || !ig_resolve_axis(b, x, &last)) return (ingot_choice){0};
    ig_value *rows = mask ? as_rows(b, ig_broadcast(b, ig_value_of(mask), last, x->type.dims), last)
                          : ig_const_integer(b, INGOT_BOOL, 1);
    return choice_of(b, ig_masked_max(b, as_rows(b, x, last), rows), last, x->type.dims);
}

static ig_dim count_of(ig_builder *b, const char *name, int64_t count)
{
    if (count < 1)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s is %" PRId64 ", but must be at least 1",
                        name, count);
    return ig_dim_const(b->dims, count);
}

ingot_choice ingot_add_top_k(ingot_network *network, ingot_tensor *tensor, int64_t k)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "top_k", tensor);
    ig_value *x = ig_value_of(tensor);
    int last = -1;
    if (!b || !ig_resolve_axis(b, x, &last)) return (ingot_choice){0};
    ig_type type = x->type;
    type.dims[last] = count_of(b, "k", k);
    return choice_of(b, ig_top_k(b, as_rows(b, x, last), type.dims[last]), type.rank, type.dims);
}

ingot_kept_boxes ingot_add_distance_nms(ingot_network *network, ingot_tensor *boxes,
                                        ingot_box_format format, ingot_tensor *scores,
                                        ingot_tensor *classes, ingot_tensor *min_score,
                                        ingot_tensor *max_iou, float power, int64_t limit)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "nms", boxes, scores, min_score, max_iou);
    if (!b) return (ingot_kept_boxes){0};
    ig_value *operands[] = {ig_value_of(boxes), ig_value_of(scores),
                            classes ? ig_value_of(classes) : ig_const_integer(b, INGOT_INT32, 0),
                            ig_value_of(min_score), ig_value_of(max_iou)};
    const ig_value *indices =
        ig_nms_by(b, operands, (ig_overlap){format, power}, count_of(b, "the limit", limit));
    if (!ig_builder_ok(b)) return (ingot_kept_boxes){0};
    ig_value *const *results = indices->node->outputs;
    return (ingot_kept_boxes){ig_end_layer(b, results[0]), ig_end_layer(b, results[1]),
                              ig_end_layer(b, results[2])};
}

ingot_kept_boxes ingot_add_nms(ingot_network *network, ingot_tensor *boxes, ingot_box_format format,
                               ingot_tensor *scores, ingot_tensor *classes, ingot_tensor *min_score,
                               ingot_tensor *max_iou, int64_t limit)
{
    return ingot_add_distance_nms(network, boxes, format, scores, classes, min_score, max_iou, 0,
                                  limit);
}

ingot_tensor *ingot_add_frames(ingot_network *network, ingot_tensor *table, ingot_tensor *size,
                               const ingot_frame_target *target)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "frames", table, size, target);
    const ig_dim *sizes = b ? ig_last_two_sizes(b, ig_value_of(size)) : NULL;
    return sizes ? ig_end_layer(b, ig_frames(b, ig_value_of(table), sizes[0], sizes[1], target))
                 : NULL;
}
