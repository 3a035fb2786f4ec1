/* The layers that read each layout's outputs as boxes, scores and classes. */
#ifndef IG_VISION_CANDIDATES_H
#define IG_VISION_CANDIDATES_H

#include "box_layout.h"
#include "side_step.h"

/* Boxes [N, count, 4], FP32 scores and INT32 classes [N, count]. */
typedef struct {
    ingot_tensor *boxes, *scores, *classes;
} candidates;

candidates ig_vision_find_candidates(sketch *s, const box_layout *found);

#endif
