/* From a graph as imported to a placed graph that a back end can run. */
#ifndef IG_PASSES_PASSES_H
#define IG_PASSES_PASSES_H

#include "base/log.h"
#include "graph/target.h"

/* A layer that is to be quantized, and what calibration found at its input. */
typedef struct {
    uint32_t source;    /* an index of ig_graph.sources */
    float low, high;    /* finite, and on either side of 0 */
    const float *means; /* of each channel */
    size_t mean_count;  /* 0 where they are unknown */
} ig_layer_range;

typedef struct {
    ig_target target;
    ingot_precision precision;
    ingot_dtype io_type;     /* INGOT_NO_DTYPE keeps the model's */
    const ig_logger *logger; /* may be NULL; at the debug level it gets the final graph */
    const ig_layer_range *ranges;
    size_t range_count;
    /* Ascending indices of ig_graph.sources: nodes that compute in FP32, and store it. */
    const uint32_t *wide;
    size_t wide_count;
} ig_pass_options;

/* The result shares the graph's pool and adds to it, so pass a copy from ig_specialize.
 * Each input and output gets a buffer of its own, in which it is dense. Each const node gets one
 * too, in which it is dense, and all of them are used. */
ingot_status ig_optimize(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                         ingot_error *error);

#endif
