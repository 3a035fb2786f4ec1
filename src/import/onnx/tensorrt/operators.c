/* TensorRT's own plugins, which ONNX files name in any domain. */
#include "import/onnx/operators.h"

#include "import/onnx/tensorrt/tensorrt.h"

#include <string.h>

#define VERSIONED(name, lower)                                                                     \
    static ig_value *name(ig_lowering *op)                                                         \
    {                                                                                              \
        return check_version(op) && ig_trt_check_floats(op) ? lower(op) : &op->b->placeholder;     \
    }

static bool check_version(ig_lowering *op)
{
    ig_onnx_ignore(op, "plugin_namespace");
    ig_onnx_choice(op, "plugin_version", (const char *const[]){"1", NULL});
    return ig_builder_ok(op->b);
}

VERSIONED(efficient_nms, ig_trt_efficient_nms)
VERSIONED(batched_nms, ig_trt_batched_nms)
VERSIONED(ssd_nms, ig_trt_ssd_nms)
VERSIONED(mlperf_nms, ig_trt_mlperf_nms)
VERSIONED(grid_anchors, ig_trt_grid_anchors)

const ig_onnx_operator *ig_onnx_tensorrt_operator(const char *name)
{
    static const ig_onnx_operator ROWS[] = {
        {"BatchedNMSDynamic_TRT", batched_nms, 2, 2, IG_TAKES_FLOAT, IG_TRT_DYNAMIC},
        {"BatchedNMS_TRT", batched_nms, 2, 2, IG_TAKES_FLOAT, IG_TRT_PLAIN},
        {"EfficientNMS_TRT", efficient_nms, 2, 3, IG_TAKES_FLOAT, IG_TRT_PLAIN},
        {"GridAnchorRect_TRT", grid_anchors, 0, IG_ANY_NUMBER, IG_TAKES_ANY, IG_TRT_RECTANGLES},
        {"GridAnchor_TRT", grid_anchors, 0, IG_ANY_NUMBER, IG_TAKES_ANY, IG_TRT_PLAIN},
        {"NMSDynamic_TRT", ssd_nms, 3, 3, IG_TAKES_FLOAT, IG_TRT_DYNAMIC},
        {"NMS_OPT_TRT", mlperf_nms, 3, IG_VARIADIC, IG_TAKES_FLOAT, IG_TRT_PLAIN},
        {"NMS_TRT", ssd_nms, 3, 3, IG_TAKES_FLOAT, IG_TRT_PLAIN},
    };
    for (size_t i = 0; i < IG_COUNT(ROWS); i++)
        if (strcmp(ROWS[i].name, name) == 0) return &ROWS[i];
    return NULL;
}
