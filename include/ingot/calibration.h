/* INT8: finding the ranges of a network's tensors, and the layers that cannot bear them.
 *
 *   network + samples -> ingot_calibration -> options with INGOT_PRECISION_INT8 -> engine
 *
 * A layer here is a convolution, or a product with a constant matrix.
 *
 * With options of INGOT_PRECISION_FP16, a calibration finds the nodes that would overflow instead.
 * They are its only layers, and a build keeps them in FP32. */
#ifndef INGOT_CALIBRATION_H
#define INGOT_CALIBRATION_H

#include "ingot/network.h"
#include "ingot/options.h"
#include "ingot/samples.h"

typedef struct ingot_calibration ingot_calibration;

/* ---- Options for calibrating ---- */

/* Where a tensor's range ends. */
typedef enum {
    INGOT_CALIBRATE_LEAST_ERROR = 0, /* where clipping and rounding lose least; the default */
    INGOT_CALIBRATE_ENTROPY = 1,     /* where the histogram changes least */
    INGOT_CALIBRATE_PERCENTILE = 2,  /* past 99.999% of the values */
    INGOT_CALIBRATE_MIN_MAX = 3
} ingot_calibration_method;

INGOT_API ingot_status ingot_options_set_calibration_method(ingot_options *options,
                                                            ingot_calibration_method method,
                                                            ingot_error *error);

#define INGOT_DEFAULT_ERROR_BUDGET 0.1

/* Sensitive layers stay float until the error is at most this. The error is that of the last
 * layers' results, such as logits, as a share of their standard deviation. INFINITY keeps none
 * float. */
INGOT_API ingot_status ingot_options_set_error_budget(ingot_options *options, double budget,
                                                      ingot_error *error);
/* Settles layers as INGOT_PRECISION_FP32 or as the engine's precision, whatever a calibration
 * finds. `pattern` is a node's name, in which `*` stands for any text. Later calls win, and one
 * that matches no layer is an error. For INT8 it counts when calibrating, and else when building.
 */
INGOT_API ingot_status ingot_options_set_layer_precision(ingot_options *options,
                                                         const char *pattern,
                                                         ingot_precision precision,
                                                         ingot_error *error);

/* ---- Making one ---- */

/* Runs the network on the options' device. Each sample is read several times. */
INGOT_API ingot_status ingot_calibrate(const ingot_network *network, const ingot_samples *samples,
                                       const ingot_options *options, ingot_calibration **out,
                                       ingot_error *error);
/* From a calibration cache of TensorRT's format. Layers that it has no scale for stay float, and
 * nothing is measured. */
INGOT_API ingot_status ingot_calibration_load(const ingot_network *network, const char *path,
                                              const ingot_options *options, ingot_calibration **out,
                                              ingot_error *error);
/* With made-up ranges, to see how fast INT8 would be. An engine built with it gives meaningless
 * results: it says so whenever it is built or loaded, and its info has `timing_only`. */
INGOT_API ingot_status ingot_calibration_invent(const ingot_network *network,
                                                const ingot_options *options,
                                                ingot_calibration **out, ingot_error *error);
/* Whether the model is quantized already, and so takes no calibration. */
INGOT_API bool ingot_network_has_scales(const ingot_network *network);
/* As a cache, which holds symmetric ranges alone: an engine built from it is less exact. */
INGOT_API ingot_status ingot_calibration_save(const ingot_calibration *calibration,
                                              const char *path, ingot_error *error);
INGOT_API void ingot_calibration_free(ingot_calibration *calibration);
/* Whether the file starts as such a cache does; false if it cannot be read. */
INGOT_API bool ingot_is_calibration_cache(const char *path);

/* Copies it, for building the network that it was made from. The engine remembers it. */
INGOT_API ingot_status ingot_options_set_calibration(ingot_options *options,
                                                     const ingot_calibration *calibration,
                                                     ingot_error *error);

/* ---- What it found ---- */

typedef struct {
    size_t layer_count, sample_count;
    /* With every layer that may be INT8, and as chosen. NaN where nothing was measured. */
    double unguarded_error, error;
    double budget;
    ingot_precision precision; /* that it is for: INT8 or FP16 */
} ingot_calibration_info;

typedef enum {
    INGOT_LAYER_INT8 = 0,
    INGOT_LAYER_SENSITIVE = 1, /* this and the later ones stay float */
    INGOT_LAYER_SET_FLOAT = 2,
    INGOT_LAYER_NO_SCALE = 3,
    INGOT_LAYER_OVERFLOWS = 4 /* its tensor is the largest that it makes or multiplies */
} ingot_layer_choice;

typedef struct {
    const char *name, *tensor; /* of its node, and of its input */
    float low, high;           /* the range of that input */
    ingot_layer_choice choice;
    double error; /* with this layer alone in INT8; NaN where the budget held without asking */
} ingot_calibrated_layer;

INGOT_API const ingot_calibration_info *
ingot_calibration_get_info(const ingot_calibration *calibration);
/* In the model's order. NULL past the end. */
INGOT_API const ingot_calibrated_layer *
ingot_calibration_layer(const ingot_calibration *calibration, size_t index);

#endif
