/* Programs that read a picture or a volume between its points. */
#ifndef IG_IMPORT_ONNX_INTERPOLATION_H
#define IG_IMPORT_ONNX_INTERPOLATION_H

#include "graph/expr.h"

typedef enum { IG_OUTSIDE_ZEROS, IG_OUTSIDE_BORDER, IG_OUTSIDE_REFLECTION } ig_outside;

/* The points that a sample reads along one axis. */
typedef struct {
    int count;
    ig_reg points[4]; /* whole numbers, as floats */
    ig_reg weights[4];
} ig_sample_taps;

/* A sample of x [N, C, ...], whose first two indices the caller puts in `at`. */
typedef struct {
    ig_expr e;
    ig_value *x;
    ig_outside padding;   /* for a reflection, the caller mirrors the points */
    ig_scalar_op combine; /* of the weighted points */
    ig_sample_taps axes[INGOT_MAX_RANK];
    ig_reg at[INGOT_MAX_RANK];
} ig_sample;

ig_sample_taps ig_onnx_taps_around(ig_expr *e, ig_reg place, ig_resize_mode mode);
/* The sample's value, from the taps on the axes from `axis` on. */
ig_reg ig_onnx_blend(ig_sample *s, int axis);

#endif
