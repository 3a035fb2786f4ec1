/* Telling how a detector lays out its boxes, from its shapes and metadata. */
#ifndef IG_VISION_BOX_LAYOUT_H
#define IG_VISION_BOX_LAYOUT_H

#include "state.h"

enum { COUNTS_OUTPUT, BOXES_OUTPUT, SCORES_OUTPUT, CLASSES_OUTPUT };

typedef struct {
    ingot_box_layout layout;
    /* Raw heads from the finest to the coarsest, separate tensors in the order above, else one. */
    size_t outputs[MAX_SOURCES], output_count;
    int field_axis;
    bool lacks_batch; /* the outputs are those of one frame, with no axis for it */
    int64_t classes;  /* 0 for the layouts that hold class numbers */
} box_layout;

ingot_status ig_vision_find_layout(ingot_vision *vision, const setting *from, box_layout *out,
                                   ingot_error *error);

#endif
