/* NMS_TRT and MLPerf's NMS_OPT_TRT: an SSD's heads and priors in, and rows of detections out. */
#include "import/onnx/tensorrt/tensorrt.h"

typedef enum { CORNER, CENTER_SIZE, CORNER_SIZE, TF_CENTER } coding;
enum { BOX_INPUT, SCORE_INPUT, PRIOR_INPUT, ROW_FIELDS = 7 };

typedef struct {
    ig_trt_nms rules;
    ig_dim classes;
    coding coding;
    bool shared_boxes, uses_variances;
    int places[3]; /* among the inputs */
} ssd;

static void read_order(ig_lowering *op, int levels, int places[3])
{
    double *order = (double[]){0, levels, 2 * levels};
    int count = ig_trt_list(op, "inputOrder", &order), inputs = op->node->input_count;
    for (int i = 0; i < 3 && ig_builder_ok(op->b); i++) {
        int last = inputs - (i == PRIOR_INPUT ? 1 : levels);
        if ((count && count != 3) || order[i] < 0 || order[i] > last || order[i] != floor(order[i]))
            IG_INVALID(op,
                       "'inputOrder' must say where the boxes, the scores and the priors are "
                       "among the %d inputs",
                       inputs);
        else
            places[i] = (int)order[i];
    }
}

static ssd read_attributes(ig_lowering *op, int levels)
{
    ssd s = {.rules.clips = true};
    s.classes =
        ig_dim_const(op->b->dims, ig_trt_whole(op, "numClasses", IG_TRT_REQUIRED, 1, IG_TRT_MOST));
    s.coding = (coding)ig_trt_whole(op, "codeType", TF_CENTER, CORNER, TF_CENTER);
    s.shared_boxes = ig_trt_flag(op, "shareLocation", true);
    s.uses_variances = !ig_trt_flag(op, "varianceEncodedInTarget", false);
    s.rules.background = ig_trt_whole(op, "backgroundLabelId", 0, -1, IG_TRT_MOST);
    s.rules.candidates = ig_trt_whole(op, "topK", 4096, 1, IG_TRT_MOST);
    s.rules.inclusive = !ig_trt_flag(op, "isNormalized", true);
    s.rules.nms.limit = ig_trt_whole(op, "keepTopK", IG_TRT_REQUIRED, 1, IG_TRT_MOST);
    s.rules.nms.min_score = ig_trt_real(op, "confidenceThreshold", IG_TRT_REQUIRED);
    s.rules.nms.max_iou = ig_trt_real(op, "nmsThreshold", IG_TRT_REQUIRED);
    ig_onnx_ignore(op, "scoreBits");
    read_order(op, levels, s.places);
    return s;
}

/* [1 or N, 2, anchors, 1, 4]: corners, then variances. */
static ig_value *priors_of(ig_lowering *op, const ssd *s)
{
    static const char problem[] = "the priors must be [2, 4 x anchors, 1], or a batch of those";
    ig_builder *b = op->b;
    ig_value *priors = op->inputs[s->places[PRIOR_INPUT]];
    if (!ig_onnx_check_rank(op, priors, 3, 4)) return &b->placeholder;
    const ig_dim *dims = priors->type.dims, two = ig_dim_const(b->dims, 2),
                 four = ig_dim_const(b->dims, 4);
    int planes = priors->type.rank == 4 || dims[2] != IG_ONE;
    ig_add_guard(b, IG_GUARD_EQUAL, dims[planes], two, problem, &priors->type, NULL);
    ig_dim anchors = ig_onnx_share(op, priors, planes + 1, four, problem);
    priors =
        ig_reshape(b, priors, 5, (ig_dim[]){planes ? dims[0] : IG_ONE, two, anchors, IG_ONE, four});
    if (ig_trt_flag(op, "isBatchAgnostic", false))
        priors = ig_slice(b, priors, 0, IG_ZERO, IG_ONE, 1);
    return ig_onnx_stored_as(b, priors, INGOT_FLOAT32);
}

static ig_value *plane_of(ig_builder *b, ig_value *priors, ig_dim plane)
{
    const ig_dim *dims = priors->type.dims;
    return ig_reshape(b, ig_slice(b, priors, 1, plane, IG_ONE, 1), 4,
                      (ig_dim[]){dims[0], dims[2], IG_ONE, dims[4]});
}

/* Two of the last axis, perhaps the second first. */
static ig_value *pair_of(ig_builder *b, ig_value *x, int index, bool swapped)
{
    return ig_slice(b, x, x->type.rank - 1, ig_dim_const(b->dims, index + swapped),
                    ig_dim_const(b->dims, 2), swapped ? -1 : 1);
}

static ig_value *decoded(ig_builder *b, const ssd *s, ig_value *codes, ig_value *priors)
{
    ig_value *anchors = plane_of(b, priors, IG_ZERO);
    codes = ig_onnx_stored_as(b, codes, INGOT_FLOAT32);
    if (s->uses_variances) codes = ig_binary(b, IG_MUL, codes, plane_of(b, priors, IG_ONE));
    if (s->coding == CORNER) return ig_binary(b, IG_ADD, codes, anchors);
    ig_value *low = ig_trt_fields(b, anchors, 0, 2), *high = ig_trt_fields(b, anchors, 2, 2);
    ig_value *sizes = ig_binary(b, IG_SUB, high, low);
    if (s->coding == CORNER_SIZE)
        return ig_binary(b, IG_ADD, ig_binary(b, IG_MUL, codes, ig_trt_join(b, sizes, sizes)),
                         anchors);
    bool y_first = s->coding == TF_CENTER;
    ig_value *middles =
        ig_binary(b, IG_MUL, ig_binary(b, IG_ADD, low, high), ig_const_real(b, INGOT_FLOAT32, 0.5));
    ig_value *shifts = ig_binary(b, IG_MUL, pair_of(b, codes, 0, y_first), sizes);
    ig_value *growth = ig_unary(b, IG_EXP, pair_of(b, codes, 2, y_first));
    return ig_trt_corners(b, ig_binary(b, IG_ADD, shifts, middles),
                          ig_binary(b, IG_MUL, growth, sizes));
}

static ig_value *unflattened(ig_lowering *op, ig_value *x, int rank, const ig_dim *dims,
                             const char *problem)
{
    ig_dims *pool = op->b->dims;
    ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_product(pool, x->type.dims, x->type.rank),
                 ig_dim_product(pool, dims, rank), problem, &x->type, NULL);
    return ig_reshape(op->b, x, rank, dims);
}

static ig_detections detect(ig_lowering *op, ssd *s, ig_value *codes, ig_value *scores,
                            bool softmax)
{
    ig_builder *b = op->b;
    ig_value *priors = priors_of(op, s);
    ig_dim batch = codes->type.dims[0], anchors = priors->type.dims[2];
    codes = unflattened(
        op, codes, 4,
        (ig_dim[]){batch, anchors, s->shared_boxes ? IG_ONE : s->classes, ig_dim_const(b->dims, 4)},
        "the boxes do not fit the priors and 'shareLocation'; check 'inputOrder'");
    scores = unflattened(op, scores, 3, (ig_dim[]){batch, anchors, s->classes},
                         "the scores do not fit the priors and 'numClasses'; check 'inputOrder'");
    scores = ig_onnx_stored_as(b, scores, INGOT_FLOAT32);
    if (ig_trt_flag(op, "confSigmoid", false)) scores = ig_unary(b, IG_SIGMOID, scores);
    s->rules.nms.scores = softmax ? ig_softmax(b, scores, 1 << 2) : scores;
    s->rules.nms.boxes = decoded(b, s, codes, priors);
    return ig_trt_suppress(op, s->rules, -1);
}

/* FP32 [N, limit, 1]: of a list [N, limit], or without one the picture's number. */
static ig_value *column(ig_builder *b, const ig_detections *found, ig_value *list)
{
    ig_type type = {
        INGOT_FLOAT32, 3, {found->scores->type.dims[0], found->scores->type.dims[1], IG_ONE}};
    if (list) return ig_reshape(b, ig_cast(b, list, INGOT_FLOAT32), 3, type.dims);
    ig_expr e = {.b = b};
    return ig_map(&e, ig_expr_coord(&e, INGOT_FLOAT32, 0), &type);
}

ig_value *ig_trt_ssd_nms(ig_lowering *op)
{
    ig_builder *b = op->b;
    ssd s = read_attributes(op, 1);
    ig_value *codes = op->inputs[s.places[BOX_INPUT]];
    if (!ig_onnx_check_rank(op, codes, 2, INGOT_MAX_RANK)) return &b->placeholder;
    ig_detections found = detect(op, &s, codes, op->inputs[s.places[SCORE_INPUT]], false);
    ig_value *fields[] = {column(b, &found, NULL), column(b, &found, found.classes),
                          column(b, &found, found.scores), found.boxes};
    const ig_dim *dims = found.scores->type.dims;
    if (op->node->output_count > 1)
        op->outputs[1] =
            ig_reshape(b, found.counts, 4, (ig_dim[]){dims[0], IG_ONE, IG_ONE, IG_ONE});
    ig_value *rows =
        ig_reshape(b, ig_concat(b, fields, IG_COUNT(fields), 2), 4,
                   (ig_dim[]){dims[0], IG_ONE, dims[1], ig_dim_const(b->dims, ROW_FIELDS)});
    return ig_onnx_stored_as(b, rows, codes->type.dtype);
}

/* Some channels of a map [N, C, H, W], as [N, H * W * count]. */
static ig_value *cells_of(ig_builder *b, ig_value *map, ig_dim first, ig_dim count)
{
    ig_value *x = ig_transpose(b, ig_slice(b, map, 1, first, count, 1), (int[]){0, 2, 3, 1});
    const ig_dim *dims = x->type.dims;
    x = ig_reshape(b, x, 2, (ig_dim[]){dims[0], ig_dim_product(b->dims, dims + 1, 3)});
    return ig_onnx_stored_as(b, x, INGOT_FLOAT32);
}

/* A merged map is in both runs of inputs, and has the boxes' channels first. */
static void split_level(ig_lowering *op, const ssd *s, int level, ig_value **codes,
                        ig_value **scores)
{
    ig_builder *b = op->b;
    ig_value *first = op->inputs[s->places[BOX_INPUT] + level],
             *second = op->inputs[s->places[SCORE_INPUT] + level];
    *codes = *scores = &b->placeholder;
    if (!ig_onnx_check_rank(op, first, 4, 4) || !ig_onnx_check_rank(op, second, 4, 4)) return;
    ig_dim box_channels = first->type.dims[1], skipped = IG_ZERO;
    if (first == second) {
        ig_dim anchors = ig_onnx_share(op, first, 1, ig_dim_affine(b->dims, s->classes, 1, 4),
                                       "a merged map needs 4 + 'numClasses' channels an anchor");
        skipped = box_channels = ig_dim_affine(b->dims, anchors, 4, 0);
    }
    *codes = cells_of(b, first, IG_ZERO, box_channels);
    *scores = cells_of(b, second, skipped, ig_dim_sub(b->dims, second->type.dims[1], skipped));
}

static ig_value *same_bits(ig_builder *b, ig_value *x, ingot_dtype dtype)
{
    ig_expr e = {.b = b};
    ig_type type = x->type;
    type.dtype = dtype;
    return ig_map(&e, ig_expr_unary(&e, IG_BITCAST, ig_expr_load(&e, x)), &type);
}

ig_value *ig_trt_mlperf_nms(ig_lowering *op)
{
    ig_builder *b = op->b;
    int inputs = op->node->input_count, pairs = inputs / 2;
    int levels = (int)ig_trt_whole(op, "numLayers", pairs, 1, IG_TRT_MOST);
    if (inputs != 2 * levels + 1)
        return IG_INVALID(op, "it has %d inputs, but 'numLayers' of %d needs %d", inputs, levels,
                          2 * levels + 1);
    ssd s = read_attributes(op, levels);
    if (!s.shared_boxes) return IG_INVALID(op, "'shareLocation' must be 1");
    s.uses_variances |= s.coding == TF_CENTER;
    s.rules.nms.min_score = nextafterf(s.rules.nms.min_score, -INFINITY);
    ig_value **codes = ig_onnx_alloc(op, 2 * (size_t)levels, sizeof *codes);
    if (!codes) return &b->placeholder;
    ig_value **scores = codes + levels;
    for (int i = 0; i < levels; i++) split_level(op, &s, i, &codes[i], &scores[i]);
    ig_value *all_codes = ig_concat(b, codes, levels, 1),
             *all_scores = ig_concat(b, scores, levels, 1);
    ig_detections found =
        detect(op, &s, all_codes, all_scores, ig_trt_flag(op, "confSoftmax", false));
    if (!ig_builder_ok(b)) return &b->placeholder;

    ig_value *fields[] = {column(b, &found, NULL), pair_of(b, found.boxes, 0, true),
                          pair_of(b, found.boxes, 2, true), column(b, &found, found.scores),
                          column(b, &found, found.classes)};
    const ig_dim *dims = found.scores->type.dims;
    ig_value *rows =
        ig_reshape(b, ig_concat(b, fields, IG_COUNT(fields), 2), 2,
                   (ig_dim[]){dims[0], ig_dim_affine(b->dims, dims[1], ROW_FIELDS, 0)});
    ig_add_metadata(b, "layout", "mlperf-ssd");
    ig_value *counts = ig_reshape(b, found.counts, 2, (ig_dim[]){dims[0], IG_ONE});
    return ig_trt_join(b, rows, same_bits(b, counts, INGOT_FLOAT32));
}
