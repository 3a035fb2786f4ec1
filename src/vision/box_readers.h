/* Whether a detector's outputs fit a layout. */
#ifndef IG_VISION_BOX_READERS_H
#define IG_VISION_BOX_READERS_H

#include "box_layout.h"

typedef struct {
    ingot_vision *vision;
    const setting *from;
    const model_tensor *outputs;
    size_t output_count;
    int64_t batch;
    int64_t extra;   /* fields after the classes: a segmentation export's mask coefficients */
    int64_t classes; /* by the metadata's names, else the caller's; 0 if there are none */
    bool by_metadata;
} evidence;

bool ig_vision_read_as(const evidence *e, ingot_box_layout layout, box_layout *out);
/* The shapes, for messages; NULL past the last layout. */
const char *ig_vision_layout_form(ingot_box_layout layout);

static inline bool is_batch_of_floats(const evidence *e, size_t output, int rank)
{
    const model_tensor *tensor = &e->outputs[output];
    return is_float(tensor->dtype) && tensor->shape.rank == rank &&
           tensor->shape.dims[0] == e->batch;
}

/* The count of outputs if there is none. */
static inline size_t first_of_rank(const evidence *e, int rank)
{
    size_t i = 0;
    while (i < e->output_count && !is_batch_of_floats(e, i, rank)) i++;
    return i;
}

/* One box for each cell at the strides 8, 16 and 32, as the heads without anchors give. */
static inline bool is_cell_count(const evidence *e, int64_t count)
{
    const int *size = e->vision->model.size;
    int64_t cells = 0;
    for (int stride = 8; stride <= 32; stride *= 2)
        cells +=
            (int64_t)((size[WIDTH] + stride - 1) / stride) * ((size[HEIGHT] + stride - 1) / stride);
    return count == cells;
}

static inline int yolov8_field_axis(const evidence *e, const int64_t *dims)
{
    for (int axis = 1; axis <= 2; axis++)
        if (e->classes && dims[axis] == 4 + e->classes + e->extra) return axis;
    return dims[1] <= dims[2] || is_cell_count(e, dims[2]) ? 1 : 2;
}

#endif
