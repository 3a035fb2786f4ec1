/* Every class of a box is a candidate, so a box can get several labels, and NMS may also weigh the
 * distance between two boxes. */
#include "darknet.h"

#include <stddef.h>
#include <stdlib.h>

/* Darknet measures in shares of the frame, which changes distances though not overlaps. */
static ingot_tensor *as_shares(sketch *s, ingot_tensor *boxes)
{
    ingot_tensor *sizes =
        ingot_add_slice(s->net, ig_vision_add_frame_table(s), 1,
                        offsetof(ingot_frame_row, scaled_width) / sizeof(int64_t), 2);
    sizes = apply(s, as_float(s, RESHAPE(s, sizes, 4, 0, 1, 1, 2)), INGOT_MAX, number(s, 1));
    ingot_tensor *pairs = as_float(s, RESHAPE(s, boxes, 4, 0, 0, 2, 2));
    return RESHAPE(s, apply(s, pairs, INGOT_DIV, sizes), 3, 0, 0, 4);
}

chosen_boxes ig_vision_choose_as_darknet(sketch *s, const box_layout *found)
{
    const ingot_vision_options *options = s->from->options;
    ingot_network *net = s->net;
    float power = strtof(ig_vision_metadata(s->from->engine, "nms_distance_power"), NULL);
    ig_vision_assume(s->vision, "labels: every class of a box that scores enough (as in Darknet)");
    if (power != 0)
        ig_vision_assume(s->vision, "overlap: IoU - (d^2 / c^2)^%g (as in Darknet)", power);

    ingot_tensor *rows = ig_vision_add_source(s, found->outputs[0], (source_form){.fixed_axis = 2});
    ingot_tensor *boxes = ingot_add_slice(net, rows, 2, 0, 4);
    ingot_tensor *scores = apply(s, as_float(s, ingot_add_slice(net, rows, 2, 4, 1)), INGOT_MUL,
                                 as_float(s, ingot_add_slice(net, rows, 2, 5, found->classes)));
    ingot_tensor *first_row = ingot_add_slice(net, scores, 1, 0, 1);
    ingot_kept_boxes kept = ingot_add_distance_nms(
        net, power != 0 ? as_shares(s, boxes) : boxes, INGOT_BOX_CENTRE, scores,
        options->per_class ? ingot_add_indices(net, first_row, 2, INGOT_INT32) : NULL,
        number(s, options->min_score), number(s, options->max_iou), power, options->max_detections);

    ingot_tensor *count = ingot_add_scalar(net, INGOT_INT32, (double)found->classes);
    ingot_tensor *box = apply(s, kept.indices, INGOT_DIV, count);
    return (chosen_boxes){ingot_add_take(net, boxes, RESHAPE(s, box, 3, 0, 0, 1), 1),
                          ingot_add_take(net, RESHAPE(s, scores, 2, 0, -1), kept.indices, 1),
                          apply(s, kept.indices, INGOT_SUB, apply(s, box, INGOT_MUL, count)),
                          kept.counts, kept.cut};
}
