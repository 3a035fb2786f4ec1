/* Darknet's way from rows of boxes to detections. */
#ifndef IG_VISION_DARKNET_H
#define IG_VISION_DARKNET_H

#include "box_layout.h"
#include "side_step.h"

/* Boxes [N, limit, 4], and scores and classes [N, limit]. */
typedef struct {
    ingot_tensor *boxes, *scores, *classes, *counts, *cut;
} chosen_boxes;

chosen_boxes ig_vision_choose_as_darknet(sketch *s, const box_layout *found);

#endif
