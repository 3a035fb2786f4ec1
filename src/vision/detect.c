/* From a detector's outputs to boxes in the frame's pixels. */
#include "candidates.h"
#include "darknet.h"

#include <string.h>

enum { BOXES_PART, SCORES_PART, CLASSES_PART, COUNTS_PART, CUT_PART };
enum { MOST_SHARE = 3 }; /* a box that is not clipped may reach well past the input */

static bool needs_suppression(ingot_box_layout layout)
{
    return layout <= INGOT_LAYOUT_YOLOV8;
}

static chosen_boxes choose(sketch *s, const box_layout *found)
{
    const ingot_vision_options *options = s->from->options;
    ingot_network *net = s->net;
    candidates all = ig_vision_find_candidates(s, found);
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
    vision->boxes_may_be_shares = found.layout >= INGOT_LAYOUT_FOUR_TENSORS;
    if (vision->boxes_may_be_shares)
        ig_vision_assume(
            vision, "box units: shares of the input where all are under %d, else pixels (assumed)",
            MOST_SHARE);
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

static bool are_shares(const float *edges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fabsf(edges[i]) >= MOST_SHARE) return false;
    return true;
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
    bool shares = vision->boxes_may_be_shares &&
                  are_shares(boxes + 4 * index * vision->limit, 4 * result->detection_count);
    for (size_t i = 0, at = index * vision->limit; i < result->detection_count; i++, at++) {
        float edges[4];
        memcpy(edges, boxes + 4 * at, sizeof edges);
        for (int edge = 0; edge < 4 && shares; edge++) edges[edge] *= (float)slot->size[edge % 2];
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
