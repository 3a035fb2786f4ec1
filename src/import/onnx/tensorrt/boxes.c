/* EfficientNMS_TRT and BatchedNMS_TRT: boxes and scores in; counts, boxes, scores and classes out.
 */
#include "import/onnx/tensorrt/tensorrt.h"

static ig_value *widened(ig_builder *b, ig_value *x)
{
    return ig_onnx_stored_as(b, x, INGOT_FLOAT32);
}

/* As FP32 [N, count, 1 or classes, 4], with a batch of `batch`. */
static ig_value *boxes_of(ig_lowering *op, ig_value *boxes, ig_dim batch)
{
    ig_builder *b = op->b;
    const ig_dim *scores = op->inputs[1]->type.dims;
    if (!ig_onnx_check_rank(op, op->inputs[1], 3, 3) || !ig_onnx_check_rank(op, boxes, 3, 4))
        return &b->placeholder;
    bool shared = boxes->type.rank == 3 || boxes->type.dims[2] == IG_ONE;
    ig_dim four = ig_dim_const(b->dims, 4),
           dims[] = {batch, scores[1], shared ? IG_ONE : scores[2], four};
    ig_onnx_check_shape(op, boxes, boxes->type.rank,
                        boxes->type.rank == 4 ? dims : (ig_dim[]){batch, scores[1], four},
                        "the boxes must be [batch, count, 4] or [batch, count, 1 or classes, 4] "
                        "for scores of [batch, count, classes]");
    return widened(b, ig_reshape(b, boxes, 4, dims));
}

static ig_value *decoded(ig_lowering *op, ig_value *boxes, bool centred)
{
    ig_builder *b = op->b;
    ig_value *anchors = op->inputs[2];
    if (anchors) {
        ig_dim batch = anchors->type.dims[0] == IG_ONE ? IG_ONE : boxes->type.dims[0];
        anchors = boxes_of(op, anchors, batch);
        if (!centred) boxes = ig_binary(b, IG_ADD, boxes, anchors);
    }
    ig_value *first = ig_trt_fields(b, boxes, 0, 2), *second = ig_trt_fields(b, boxes, 2, 2);
    if (!centred)
        return ig_trt_join(b, ig_binary(b, IG_MIN, first, second),
                           ig_binary(b, IG_MAX, first, second));
    if (!anchors) return ig_trt_corners(b, first, second);
    ig_value *sizes = ig_trt_fields(b, anchors, 2, 2);
    ig_value *centres =
        ig_binary(b, IG_ADD, ig_binary(b, IG_MUL, first, sizes), ig_trt_fields(b, anchors, 0, 2));
    return ig_trt_corners(b, centres, ig_binary(b, IG_MUL, ig_unary(b, IG_EXP, second), sizes));
}

static ig_value *four_outputs(ig_lowering *op, ig_detections found, int count_rank,
                              ingot_dtype class_type)
{
    ig_builder *b = op->b;
    ig_value *results[] = {
        ig_reshape(b, found.counts, count_rank, (ig_dim[]){found.counts->type.dims[0], IG_ONE}),
        ig_onnx_stored_as(b, found.boxes, op->inputs[0]->type.dtype),
        ig_onnx_stored_as(b, found.scores, op->inputs[0]->type.dtype),
        ig_cast(b, found.classes, class_type)};
    for (int i = 1; i < op->node->output_count && i < 4; i++) op->outputs[i] = results[i];
    return results[0];
}

/* It keeps a score that equals the threshold, and drops an overlap that does. */
ig_value *ig_trt_efficient_nms(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_trt_nms rules = {.background = ig_trt_whole(op, "background_class", -1, -1, IG_TRT_MOST)};
    rules.nms.min_score = nextafterf(ig_trt_real(op, "score_threshold", 0.5), -INFINITY);
    rules.nms.max_iou = nextafterf(ig_trt_real(op, "iou_threshold", 0.5), -INFINITY);
    rules.nms.limit = ig_trt_whole(op, "max_output_boxes", 100, 1, IG_TRT_MOST);
    rules.nms.across_classes = ig_trt_flag(op, "class_agnostic", false);
    ig_value *boxes = boxes_of(op, op->inputs[0], op->inputs[1]->type.dims[0]);
    rules.nms.boxes = decoded(op, boxes, ig_trt_flag(op, "box_coding", false));
    rules.nms.scores = op->inputs[1];
    if (ig_trt_flag(op, "score_activation", false))
        rules.nms.scores = ig_unary(b, IG_SIGMOID, widened(b, rules.nms.scores));
    return four_outputs(op, ig_trt_suppress(op, rules, 0), 2, INGOT_INT32);
}

ig_value *ig_trt_batched_nms(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_trt_nms rules = {.background = ig_trt_whole(op, "backgroundLabelId", -1, -1, IG_TRT_MOST)};
    rules.candidates = ig_trt_whole(op, "topK", 4096, 1, IG_TRT_MOST);
    rules.nms.limit = ig_trt_whole(op, "keepTopK", IG_TRT_REQUIRED, 1, IG_TRT_MOST);
    rules.nms.min_score = ig_trt_real(op, "scoreThreshold", IG_TRT_REQUIRED);
    rules.nms.max_iou = ig_trt_real(op, "iouThreshold", IG_TRT_REQUIRED);
    rules.clips = ig_trt_flag(op, "clipBoxes", true);
    rules.inclusive = ig_trt_flag(op, "caffeSemantics", true);
    if (ig_trt_flag(op, "isNormalized", true)) rules.inclusive = false;
    ig_onnx_ignore(op, "scoreBits");
    ig_value *scores = rules.nms.scores = op->inputs[1];
    ig_value *boxes = rules.nms.boxes = boxes_of(op, op->inputs[0], scores->type.dims[0]);
    if (ig_trt_flag(op, "shareLocation", false))
        ig_add_guard(b, IG_GUARD_EQUAL, boxes->type.dims[2], IG_ONE,
                     "'shareLocation' is set, but each class has its own boxes",
                     &op->inputs[0]->type, NULL);
    int64_t classes = ig_trt_whole(op, "numClasses", 0, 0, IG_TRT_MOST);
    if (classes)
        ig_add_guard(b, IG_GUARD_EQUAL, scores->type.dims[2], ig_dim_const(b->dims, classes),
                     "'numClasses' is not the last size of the scores", &scores->type, NULL);
    return four_outputs(op, ig_trt_suppress(op, rules, -1), op->variant == IG_TRT_DYNAMIC ? 2 : 1,
                        op->inputs[0]->type.dtype);
}
