#ifndef IG_ENGINE_ACCURACY_CALIBRATION_H
#define IG_ENGINE_ACCURACY_CALIBRATION_H

#include "engine/accuracy/probe.h"
#include "engine/accuracy/products.h"
#include "ingot/calibration.h"

typedef struct {
    ingot_calibrated_layer info;
    uint32_t source;
    const ig_model_product *product; /* its node lasts only while the calibration is made */
    float *means;
    size_t mean_count;
    double work; /* multiply-adds over the samples, roughly */
    bool is_set; /* by name */
} ig_calibrated_layer;

typedef struct {
    const char *name; /* NULL unless it is floating */
    float scale;      /* as INT8; 0 where it is unknown */
} ig_calibrated_input;

struct ingot_calibration {
    ig_arena arena;
    ingot_calibration_info info;
    uint64_t model; /* its ig_sources_hash */
    bool is_invented;
    const ig_model_product *products;
    size_t product_count;
    ig_calibrated_layer *layers;
    ig_calibrated_input *inputs;
    size_t input_count;
};

/* With no layers yet. */
ingot_status ig_calibration_create(const ig_graph *graph, ingot_precision precision,
                                   ingot_calibration **out, ingot_error *error);
/* Lists the layers, all INT8 but those set by name, and with no ranges yet. */
ingot_status ig_calibration_begin(const ig_graph *graph, const ingot_options *options,
                                  ingot_calibration **out, ingot_error *error);
ig_layer_range ig_range_of_layer(const ig_calibrated_layer *layer);
/* Of a range with no zero point. */
float ig_symmetric_scale(float low, float high);
/* Fails unless the recipe's precision and ranges suit each other and the graph. */
ingot_status ig_check_calibration(const ig_graph *graph, const ingot_options *options,
                                  ingot_error *error);

/* What a calibration is measured with. The graph is a copy, whose outputs come and go. */
typedef struct {
    ig_graph *graph;
    ig_device *device;
    const ingot_samples *samples;
    const ingot_options *options;
} ig_test_bed;

/* Measures the error, and keeps layers float until it is within the budget. */
ingot_status ig_guard_accuracy(ingot_calibration *calibration, const ig_test_bed *bed,
                               ingot_error *error);
/* Lists the nodes that FP16 cannot hold, as the calibration's layers. */
ingot_status ig_find_overflows(ingot_calibration *calibration, const ig_test_bed *bed,
                               ingot_error *error);

#endif
