/* What the lowerings of TensorRT's own plugins share. */
#ifndef IG_IMPORT_ONNX_TENSORRT_TENSORRT_H
#define IG_IMPORT_ONNX_TENSORRT_TENSORRT_H

#include "import/multiclass_nms.h"
#include "import/onnx/fetching.h"

#include <math.h>

/* ---- attributes.c. Exporters write a number as an integer, a float or a list of one. ---- */

#define IG_TRT_REQUIRED NAN /* as `otherwise` */

/* Returns how many there are; 0 if there is no such attribute, or on failure. */
int ig_trt_list(ig_lowering *op, const char *name, double **numbers);
float ig_trt_real(ig_lowering *op, const char *name, double otherwise);
/* From `least` to `most`, even on failure. */
int64_t ig_trt_whole(ig_lowering *op, const char *name, double otherwise, int64_t least,
                     int64_t most);
bool ig_trt_flag(ig_lowering *op, const char *name, bool otherwise);

enum { IG_TRT_MOST = 1 << 20 }; /* of classes or detections */

/* ---- suppression.c ---- */

typedef struct {
    ig_multiclass_nms nms;
    int64_t background; /* the class that is skipped, or -1 */
    int64_t candidates; /* the best of each class that enter NMS; 0 for all */
    bool inclusive;     /* a box holds its last row and column, so is 1 wider and higher */
    bool clips;         /* to 0..1, after NMS */
} ig_trt_nms;

/* The classes of unused rows are `unused_class`. */
ig_detections ig_trt_suppress(ig_lowering *op, ig_trt_nms rules, int unused_class);
/* `count` elements of the last axis, from `index` on. */
ig_value *ig_trt_fields(ig_builder *b, ig_value *x, int index, int count);
/* Along the last axis. */
ig_value *ig_trt_join(ig_builder *b, ig_value *first, ig_value *second);
/* [..., 4] from [..., 2] each. */
ig_value *ig_trt_corners(ig_builder *b, ig_value *centres, ig_value *sizes);
/* Fails unless all inputs are FP32, FP16 or BF16. */
bool ig_trt_check_floats(ig_lowering *op);

/* ---- The operators ---- */

enum { IG_TRT_PLAIN, IG_TRT_DYNAMIC, IG_TRT_RECTANGLES };

ig_value *ig_trt_efficient_nms(ig_lowering *op);
ig_value *ig_trt_batched_nms(ig_lowering *op);
ig_value *ig_trt_ssd_nms(ig_lowering *op);
ig_value *ig_trt_mlperf_nms(ig_lowering *op);
ig_value *ig_trt_grid_anchors(ig_lowering *op);

#endif
