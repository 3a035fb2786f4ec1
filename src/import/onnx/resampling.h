/* The forms of Resize that the IR's own does not have, spelled out one axis at a time. */
#ifndef IG_IMPORT_ONNX_RESAMPLING_H
#define IG_IMPORT_ONNX_RESAMPLING_H

#include "import/onnx/lowering.h"

typedef struct {
    ig_resize resize;
    ig_dim dims[INGOT_MAX_RANK];          /* the result's */
    int axes[INGOT_MAX_RANK], axis_count; /* those that scales or sizes are given for */
    unsigned computed;                    /* a bit for each axis whose scale only a run knows */
    ig_value *scales;                     /* for those: FP32, with an entry for each of `axes` */
    bool ceil_where_shrinking;            /* the nearest mode of the opsets before 11 */
    bool antialias;
    bool symmetric; /* half_pixel_symmetric */
    ig_value *crop; /* for tf_crop_and_resize: the start on each of `axes`, then the ends */
    float outside;  /* the result where a crop leaves the input */
} ig_resize_plan;

ig_value *ig_onnx_resample(ig_lowering *op, ig_value *x, const ig_resize_plan *p);

#endif
