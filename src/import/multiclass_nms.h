/* NMS within each class, for a whole batch at once, with results of a fixed shape. Nothing in it
 * waits for the device. */
#ifndef IG_IMPORT_MULTICLASS_NMS_H
#define IG_IMPORT_MULTICLASS_NMS_H

#include "graph/builder.h"

typedef struct {
    ig_value *boxes;  /* [N, anchors, 1 or classes, 4]: the low corner, then the high one */
    ig_value *scores; /* [N, anchors, classes] */
    /* NULL, or a box [N, 4] for each picture. Boxes are first clipped to it, and those that are
     * left with no area are dropped. */
    ig_value *window;
    float min_score, max_iou; /* a score must be above the one; an IoU above the other suppresses */
    int64_t class_limit, limit; /* on the boxes that are kept, in each class and in all */
    bool across_classes; /* any two boxes may suppress each other; needs no lower `class_limit` */
} ig_multiclass_nms;

/* Best first; equal scores go by anchor or by class. The rows past a picture's count are zeroes. */
typedef struct {
    ig_value *boxes;   /* FP32 [N, limit, 4] */
    ig_value *scores;  /* FP32 [N, limit] */
    ig_value *classes; /* INT32 [N, limit] */
    ig_value *counts;  /* INT32 [N] */
} ig_detections;

/* The maps that decode the boxes become one kernel. A sigmoid or a scale on the scores is applied
 * only to those that are kept. */
ig_detections ig_lower_multiclass_nms(ig_builder *b, const ig_multiclass_nms *nms);

#endif
