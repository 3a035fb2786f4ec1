/* From a detector's outputs to boxes in the frame's pixels. */
#include "darknet.h"

#include <string.h>

enum { BOXES_PART, SCORES_PART, CLASSES_PART, COUNTS_PART, CUT_PART };

/* Boxes [N, count, 4], FP32 scores and INT32 classes [N, count]. */
typedef struct {
    ingot_tensor *boxes, *scores, *classes;
} candidates;

static bool needs_suppression(ingot_box_layout layout)
{
    return layout <= INGOT_LAYOUT_YOLOV8;
}

static ingot_tensor *fields(sketch *s, ingot_tensor *rows, int64_t first, int64_t count)
{
    return ingot_add_slice(s->net, rows, -1, first, count);
}

/* Of rows [N, count, fields], as FP32 [N, count]. */
static ingot_tensor *field(sketch *s, ingot_tensor *rows, int64_t index)
{
    return as_float(s, RESHAPE(s, fields(s, rows, index, 1), 2, 0, 0));
}

static ingot_tensor *as_classes(sketch *s, ingot_tensor *x)
{
    return ingot_add_cast(s->net, x, INGOT_INT32);
}

/* A score of 0 passes no threshold. */
static ingot_tensor *only_where(sketch *s, ingot_tensor *condition, ingot_tensor *scores)
{
    return ingot_add_select(s->net, condition, scores, number(s, 0));
}

/* A score is at most the objectness, so the classes are read only where that passes. */
static candidates weigh_by_objectness(sketch *s, ingot_tensor *rows, int64_t classes, bool logits)
{
    double least = s->from->options->min_score;
    ingot_tensor *objectness = field(s, rows, 4);
    ingot_tensor *passes =
        apply(s, objectness, INGOT_GREATER, number(s, logits ? logit(least) : least));
    ingot_choice best = ingot_add_masked_max(s->net, fields(s, rows, 5, classes), passes);
    if (logits) {
        objectness = sigmoid(s, objectness);
        best.values = sigmoid(s, best.values);
    }
    return (candidates){fields(s, rows, 0, 4),
                        only_where(s, passes, apply(s, objectness, INGOT_MUL, best.values)),
                        best.indices};
}

/* Centres are (cell + 2 sigmoid - 0.5) * stride, and sizes (2 sigmoid)^2 * anchor. */
static ingot_tensor *decode_head(sketch *s, ingot_tensor *head, const ingot_shape *shape,
                                 const float *anchors)
{
    const int *size = s->vision->model.size;
    float units[MAX_ANCHOR_NUMBERS / 2][4];
    for (int64_t a = 0; a < shape->dims[1]; a++) {
        units[a][0] = (float)size[WIDTH] / (float)shape->dims[3];
        units[a][1] = (float)size[HEIGHT] / (float)shape->dims[2];
        memcpy(&units[a][2], &anchors[2 * a], sizeof(float[2]));
    }
    ingot_tensor *unit = ingot_add_constant(s->net, INGOT_FLOAT32,
                                            &(ingot_shape){4, {shape->dims[1], 1, 1, 4}}, units);
    ingot_tensor *t =
        apply(s, sigmoid(s, as_float(s, fields(s, head, 0, 4))), INGOT_MUL, number(s, 2));
    ingot_tensor *which = ingot_add_indices(s->net, t, 4, INGOT_FLOAT32);
    ingot_tensor *cell = ingot_add_select(s->net, apply(s, which, INGOT_LESS, number(s, 1)),
                                          ingot_add_indices(s->net, t, 3, INGOT_FLOAT32),
                                          ingot_add_indices(s->net, t, 2, INGOT_FLOAT32));
    ingot_tensor *centre = apply(s, cell, INGOT_ADD, apply(s, t, INGOT_SUB, number(s, 0.5)));
    ingot_tensor *box = ingot_add_select(s->net, apply(s, which, INGOT_LESS, number(s, 2)), centre,
                                         apply(s, t, INGOT_MUL, t));
    return RESHAPE(s, apply(s, box, INGOT_MUL, unit), 3, 0, -1, 4);
}

static candidates from_raw_heads(sketch *s, const box_layout *found)
{
    ingot_tensor *boxes[MAX_SOURCES], *scores[MAX_SOURCES], *classes[MAX_SOURCES];
    const float *anchors = s->from->options->anchors;
    size_t count = found->output_count;
    for (size_t i = 0; i < count; i++) {
        const ingot_shape *shape = &s->vision->model.outputs[found->outputs[i]].shape;
        ingot_tensor *head = ig_vision_add_source(s, found->outputs[i],
                                                  (source_form){.fixed_axis = 4, .family = (int)i});
        candidates part = weigh_by_objectness(s, RESHAPE(s, head, 3, 0, -1, shape->dims[4]),
                                              found->classes, true);
        boxes[i] = decode_head(s, head, shape, anchors);
        scores[i] = part.scores;
        classes[i] = part.classes;
        anchors += 2 * shape->dims[1];
    }
    return (candidates){ingot_add_concat(s->net, boxes, count, 1),
                        ingot_add_concat(s->net, scores, count, 1),
                        ingot_add_concat(s->net, classes, count, 1)};
}

/* Each frame gets all the rows, with scores for its own alone. */
static candidates from_shared_rows(sketch *s, ingot_tensor *list)
{
    ingot_tensor *rows = RESHAPE(s, list, 3, 1, -1, 7);
    for (size_t copies = 1; copies < s->vision->info.batch; copies *= 2)
        rows = ingot_add_concat(s->net, (ingot_tensor *[]){rows, rows}, 2, 0);
    ingot_tensor *frames = field(s, rows, 0);
    ingot_tensor *own =
        apply(s, frames, INGOT_EQUAL, ingot_add_indices(s->net, frames, 0, INGOT_FLOAT32));
    return (candidates){fields(s, rows, 1, 4), only_where(s, own, field(s, rows, 6)),
                        as_classes(s, field(s, rows, 5))};
}

static candidates from_four_tensors(sketch *s, const box_layout *found)
{
    ingot_tensor *parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = ig_vision_add_source(s, found->outputs[i],
                                        (source_form){.fixed_axis = i == COUNTS_OUTPUT ? 1 : 2});
    ingot_tensor *scores = as_float(s, parts[SCORES_OUTPUT]);
    ingot_tensor *counted =
        apply(s, ingot_add_indices(s->net, scores, 1, INGOT_FLOAT32), INGOT_LESS,
              as_float(s, RESHAPE(s, parts[COUNTS_OUTPUT], 2, 0, 1)));
    return (candidates){parts[BOXES_OUTPUT], only_where(s, counted, scores),
                        as_classes(s, parts[CLASSES_OUTPUT])};
}

static candidates find_candidates(sketch *s, const box_layout *found)
{
    if (found->layout == INGOT_LAYOUT_YOLOV5_RAW) return from_raw_heads(s, found);
    if (found->layout == INGOT_LAYOUT_FOUR_TENSORS) return from_four_tensors(s, found);
    ingot_tensor *rows =
        ig_vision_add_source(s, found->outputs[0], (source_form){.fixed_axis = found->field_axis});
    if (found->layout == INGOT_LAYOUT_YOLOV7_END_TO_END) return from_shared_rows(s, rows);
    if (found->layout == INGOT_LAYOUT_YOLOV5)
        return weigh_by_objectness(s, rows, found->classes, false);
    if (found->layout == INGOT_LAYOUT_END_TO_END)
        return (candidates){fields(s, rows, 0, 4), field(s, rows, 4),
                            as_classes(s, field(s, rows, 5))};
    if (found->field_axis == 1) rows = ingot_add_transpose(s->net, rows, (const int[]){0, 2, 1});
    ingot_choice best = ingot_add_masked_max(s->net, fields(s, rows, 4, found->classes), NULL);
    return (candidates){fields(s, rows, 0, 4), best.values, best.indices};
}

static chosen_boxes choose(sketch *s, const box_layout *found)
{
    const ingot_vision_options *options = s->from->options;
    ingot_network *net = s->net;
    candidates all = find_candidates(s, found);
    /* No IoU is over 2, which leaves the threshold, the order and the limit. */
    double max_iou = needs_suppression(found->layout) ? options->max_iou : 2;
    ingot_kept_boxes kept = ingot_add_nms(
        net, all.boxes, s->vision->centred_boxes ? INGOT_BOX_CENTRE : INGOT_BOX_CORNERS, all.scores,
        options->per_class ? all.classes : NULL, number(s, options->min_score), number(s, max_iou),
        options->max_detections);
    return (chosen_boxes){ingot_add_take(net, all.boxes, RESHAPE(s, kept.indices, 3, 0, 0, 1), 1),
                          ingot_add_take(net, all.scores, kept.indices, 1),
                          ingot_add_take(net, all.classes, kept.indices, 1), kept.counts, kept.cut};
}

static void make_post(sketch *s, const void *layout)
{
    const box_layout *found = layout;
    chosen_boxes chosen = s->vision->darknet && found->layout == INGOT_LAYOUT_YOLOV5
                              ? ig_vision_choose_as_darknet(s, found)
                              : choose(s, found);
    ingot_network_add_output(s->net, "boxes", as_float(s, chosen.boxes));
    ingot_network_add_output(s->net, "scores", chosen.scores);
    ingot_network_add_output(s->net, "classes", chosen.classes);
    ingot_network_add_output(s->net, "counts", chosen.counts);
    ingot_network_add_output(s->net, "cut", chosen.cut);
}

static ingot_status set_up(ingot_vision *vision, const setting *from, ingot_error *error)
{
    const ingot_vision_options *options = from->options;
    box_layout found;
    TRY(ig_vision_find_layout(vision, from, &found, error));
    vision->info.layout = found.layout;
    vision->info.class_count = (size_t)found.classes;
    vision->limit = (size_t)options->max_detections;
    vision->centred_boxes = needs_suppression(found.layout);
    if (needs_suppression(found.layout))
        ig_vision_assume(vision,
                         "boxes: at most %d that score over %g, with NMS %s at an IoU of %g",
                         options->max_detections, options->min_score,
                         options->per_class ? "in each class" : "across classes", options->max_iou);
    else
        ig_vision_assume(vision, "boxes: at most %d that score over %g, with no further NMS",
                         options->max_detections, options->min_score);
    TRY(ig_vision_build_step(vision, from, &vision->post, make_post, &found, error));
    return ig_vision_lay_out_parts(vision, error);
}

static size_t kept_bytes(const ingot_vision *vision, size_t pixels)
{
    (void)pixels;
    return vision->limit * sizeof(ingot_detection);
}

static float to_frame(float position, int64_t start, int64_t scaled, int64_t size)
{
    double in_frame = (position - (double)start) * (double)size / (double)scaled;
    return (float)fmin(fmax(in_frame, 0), (double)size);
}

static ingot_status unpack(const ingot_vision *vision, const batch_slot *slot, size_t index,
                           void *keep, ingot_frame_result *result, ingot_error *error)
{
    (void)error;
    const ingot_frame_row *row = &slot->rows[index];
    const float *boxes = result_part(vision, slot, BOXES_PART);
    const float *scores = result_part(vision, slot, SCORES_PART);
    const int32_t *classes = result_part(vision, slot, CLASSES_PART);
    const int32_t *counts = result_part(vision, slot, COUNTS_PART);
    const uint8_t *cut = result_part(vision, slot, CUT_PART);
    ingot_detection *detections = keep;
    result->detections = detections;
    result->detection_count = (size_t)counts[index];
    result->cut = cut[index];
    for (size_t i = 0, at = index * vision->limit; i < result->detection_count; i++, at++) {
        float edges[4];
        memcpy(edges, boxes + 4 * at, sizeof edges);
        for (int side = 0; side < 2 && vision->centred_boxes; side++) {
            float centre = edges[side], half = edges[side + 2] / 2;
            edges[side] = centre - half;
            edges[side + 2] = centre + half;
        }
        detections[i] = (ingot_detection){
            .left = to_frame(edges[0], row->left, row->scaled_width, row->width),
            .top = to_frame(edges[1], row->top, row->scaled_height, row->height),
            .right = to_frame(edges[2], row->left, row->scaled_width, row->width),
            .bottom = to_frame(edges[3], row->top, row->scaled_height, row->height),
            .score = scores[at],
            .class_id = classes[at],
        };
    }
    return INGOT_OK;
}

const task_calls ig_vision_detection = {set_up, ig_vision_plan_parts, ig_vision_enqueue_parts,
                                        kept_bytes, unpack};
