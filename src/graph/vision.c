#include "graph/vision.h"

#include "graph/building.h"
#include "graph/verify_node.h"

bool ig_is_vision_op(ig_op op)
{
    return op == IG_OP_MASKED_MAX || op == IG_OP_TOP_K || op == IG_OP_NMS || op == IG_OP_FRAMES;
}

ig_colour_matrix ig_colour_matrix_of(ingot_pixel_format format)
{
    float red = format == INGOT_PIXELS_NV12_BT709 ? 0.2126f : 0.299f;
    float blue = format == INGOT_PIXELS_NV12_BT709 ? 0.0722f : 0.114f, green = 1 - red - blue;
    bool full = format == INGOT_PIXELS_NV12_FULL;
    float chroma = full ? 2 : 2 * 255.0f / 224, red_v = chroma * (1 - red),
          blue_u = chroma * (1 - blue);
    return (ig_colour_matrix){full ? 0 : 16,          full ? 1 : 255.0f / 219, red_v,
                              -blue_u * blue / green, -red_v * red / green,    blue_u};
}

bool ig_frame_is_present(const ingot_frame_row *row)
{
    return row->pixels && row->width > 0 && row->height > 0 && row->format >= 0 &&
           row->format <= INGOT_PIXELS_NV12_FULL;
}

/* INGOT_FLOAT32 stands for any float that it holds. */
static bool is(const ig_value *value, ingot_dtype dtype, int rank, const ig_dim *dims)
{
    ig_type type = ig_type_of(dtype, rank, dims);
    return ig_register_type(value->type.dtype) == dtype && ig_same_shape(&value->type, &type);
}

static const char *nms_problem(const ig_dims *pool, const ig_node *node)
{
    ig_value *const *in = node->inputs;
    const ig_dim *dims = in[0]->type.dims;
    IG_REQUIRE(is(in[0], INGOT_FLOAT32, 4, dims) && ig_dim_const_or(pool, dims[3], 0) == 4,
               "the boxes must be [batch, count, 4], in float32, float16 or bfloat16");
    IG_REQUIRE(is(in[1], INGOT_FLOAT32, 3, dims), "the scores must be a float for each box");
    IG_REQUIRE(is(in[2], INGOT_INT32, 3, dims), "the classes must be an int32 for each box");
    IG_REQUIRE(is(in[3], INGOT_FLOAT32, 0, dims) && is(in[4], INGOT_FLOAT32, 0, dims),
               "the thresholds must be float scalars");
    IG_REQUIRE(is(in[5], INGOT_BOOL, 2, dims), "the mask must be a bool for each box");
    IG_REQUIRE((unsigned)node->overlap.format <= INGOT_BOX_CENTRE,
               "the format of the boxes is unknown");
    IG_REQUIRE(isfinite(node->overlap.distance_power) && node->overlap.distance_power >= 0,
               "the power of the distance must be finite and not negative");
    return NULL;
}

static const char *operands_problem(const ig_dims *pool, const ig_node *node)
{
    ig_value *const *in = node->inputs;
    const ig_dim *dims = in[0]->type.dims;
    if (node->op == IG_OP_FRAMES) {
        IG_REQUIRE(is(in[0], INGOT_INT64, 2, dims) &&
                       ig_dim_const_or(pool, dims[1], 0) == INGOT_FRAME_FIELDS,
                   "the table must be int64 [frames, INGOT_FRAME_FIELDS]");
        IG_REQUIRE((unsigned)node->frames.channels <= INGOT_PIXELS_GREY,
                   "the channels must be RGB, BGR or grey");
        IG_REQUIRE((unsigned)node->frames.sampling <= INGOT_SAMPLE_CORNERS,
                   "the way of sampling is unknown");
        return NULL;
    }
    if (node->op == IG_OP_NMS) return nms_problem(pool, node);
    IG_REQUIRE(is(in[0], INGOT_FLOAT32, 3, dims),
               "the input must be float32, float16 or bfloat16, of the right rank");
    IG_REQUIRE(node->op != IG_OP_MASKED_MAX || is(in[1], INGOT_BOOL, 2, dims),
               "the mask must be a bool for each row");
    return NULL;
}

static bool results_fit(const ig_dims *pool, const ig_node *node)
{
    ig_value *const *out = node->outputs;
    const ig_type *first = &out[0]->type;
    const ig_dim *dims = node->inputs[0]->type.dims;
    switch (node->op) {
    case IG_OP_MASKED_MAX:
        return is(out[0], INGOT_FLOAT32, 2, dims) && is(out[1], INGOT_INT32, 2, dims);
    case IG_OP_TOP_K:
        return is(out[0], INGOT_FLOAT32, 3, (ig_dim[]){dims[0], dims[1], first->dims[2]}) &&
               is(out[1], INGOT_INT32, 3, first->dims) &&
               ig_dim_low(pool, first->dims[2]) <= ig_dim_high(pool, dims[2]);
    case IG_OP_NMS:
        return is(out[0], INGOT_INT32, 2, (ig_dim[]){dims[0], first->dims[1]}) &&
               is(out[1], INGOT_INT32, 1, dims) && is(out[2], INGOT_BOOL, 1, dims);
    default:
        return (first->dtype == INGOT_UINT8 || ig_register_type(first->dtype) == INGOT_FLOAT32) &&
               first->rank == 4 && first->dims[0] == dims[0] &&
               ig_dim_const_or(pool, first->dims[1], 0) ==
                   (node->frames.channels == INGOT_PIXELS_GREY ? 1 : 3);
    }
}

const char *ig_vision_problem(const ig_dims *pool, const ig_node *node)
{
    IG_PASS_ON(operands_problem(pool, node));
    return results_fit(pool, node) ? NULL
                                   : "its results are not of a type and shape that it can give";
}

static ig_value *emit(ig_builder *b, ig_node node, const ig_type *types)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    node.input_count = ig_operand_count(&node);
    const ig_type *x = &node.inputs[0]->type;
    const char *problem = operands_problem(b->dims, &node);
    if (problem) return ig_fail_on_shapes(b, problem, x, NULL);
    const ig_type *const counted[] = {x, types};
    for (size_t i = 0; i < IG_COUNT(counted); i++)
        for (int axis = 0; axis < counted[i]->rank; axis++)
            ig_add_guard(
                b, IG_GUARD_AT_MOST, counted[i]->dims[axis], ig_dim_const(b->dims, IG_MAX_CHOICES),
                "an axis is longer than the 2^30 elements that this layer takes", counted[i], NULL);
    return ig_emit(b, &node, types);
}

ig_value *ig_masked_max(ig_builder *b, ig_value *x, ig_value *mask)
{
    const ig_dim *dims = x->type.dims;
    ig_value *operands[] = {x, ig_broadcast(b, mask, 2, dims)};
    ig_type types[] = {ig_type_of(INGOT_FLOAT32, 2, dims), ig_type_of(INGOT_INT32, 2, dims)};
    return emit(b, (ig_node){.op = IG_OP_MASKED_MAX, .inputs = operands, .output_count = 2}, types);
}

ig_value *ig_top_k(ig_builder *b, ig_value *x, ig_dim k)
{
    ig_dim dims[] = {x->type.dims[0], x->type.dims[1], k};
    ig_type types[] = {ig_type_of(INGOT_FLOAT32, 3, dims), ig_type_of(INGOT_INT32, 3, dims)};
    ig_add_guard(b, IG_GUARD_AT_MOST, k, x->type.dims[2], "k is more than the axis holds", &x->type,
                 types);
    return emit(b, (ig_node){.op = IG_OP_TOP_K, .inputs = &x, .output_count = 2}, types);
}

/* With an axis of size 1 for the labels, unless x has `rank` axes already. */
static ig_value *with_labels(ig_builder *b, ig_value *x, int rank)
{
    const ig_dim *dims = x->type.dims;
    if (x->type.rank == rank) return x;
    return ig_reshape(b, x, rank, (ig_dim[]){dims[0], dims[1], IG_ONE, dims[2]});
}

ig_value *ig_nms_among(ig_builder *b, ig_value *const operands[5], ig_value *mask,
                       ig_overlap overlap, ig_dim limit)
{
    const ig_type *boxes = &operands[0]->type, *scores = &operands[1]->type;
    bool labelled = scores->rank == 3;
    if (ig_builder_ok(b) && boxes->rank != 3 && !(labelled && boxes->rank == 4))
        return ig_fail_on_shapes(b, "the boxes must be [batch, count, 4]", boxes, NULL);
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_dim dims[] = {boxes->dims[0], boxes->dims[1], labelled ? scores->dims[2] : IG_ONE,
                     boxes->dims[boxes->rank - 1]};
    mask = ig_broadcast(b, mask ? mask : ig_const_integer(b, INGOT_BOOL, 1), 2, dims);
    ig_value *fitted[] = {ig_broadcast(b, with_labels(b, operands[0], 4), 4, dims),
                          NULL,
                          NULL,
                          operands[3],
                          operands[4],
                          mask};
    for (int i = 1; i <= 2; i++)
        fitted[i] = with_labels(b, ig_broadcast(b, operands[i], labelled ? 3 : 2, dims), 3);
    ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_mul(b->dims, dims[1], dims[2]),
                 ig_dim_const(b->dims, IG_MAX_CHOICES),
                 "there are more than the 2^30 scores that this layer takes", scores, NULL);
    ig_type types[] = {ig_type_of(INGOT_INT32, 2, (ig_dim[]){dims[0], limit}),
                       ig_type_of(INGOT_INT32, 1, dims), ig_type_of(INGOT_BOOL, 1, dims)};
    return emit(b,
                (ig_node){.op = IG_OP_NMS, .inputs = fitted, .output_count = 3, .overlap = overlap},
                types);
}

ig_value *ig_nms_by(ig_builder *b, ig_value *const operands[5], ig_overlap overlap, ig_dim limit)
{
    return ig_nms_among(b, operands, NULL, overlap, limit);
}

ig_value *ig_nms(ig_builder *b, ig_value *const operands[5], ingot_box_format format, ig_dim limit)
{
    return ig_nms_by(b, operands, (ig_overlap){.format = format}, limit);
}

ig_value *ig_frames(ig_builder *b, ig_value *table, ig_dim height, ig_dim width,
                    const ingot_frame_target *target)
{
    if (target->dtype != INGOT_UINT8 && ig_register_type(target->dtype) != INGOT_FLOAT32)
        return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "frames cannot become %s",
                               ingot_dtype_name(target->dtype));
    ig_dim channels = ig_dim_const(b->dims, target->channels == INGOT_PIXELS_GREY ? 1 : 3);
    ig_type type = {target->dtype, 4, {table->type.dims[0], channels, height, width}};
    return emit(
        b, (ig_node){.op = IG_OP_FRAMES, .inputs = &table, .output_count = 1, .frames = *target},
        &type);
}
