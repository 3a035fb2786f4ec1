/* An engine that is run on samples for the sake of looking at its tensors. */
#ifndef IG_ENGINE_ACCURACY_PROBE_H
#define IG_ENGINE_ACCURACY_PROBE_H

#include "engine/engine.h"
#include "ingot/context.h"
#include "ingot/samples.h"

typedef struct {
    ingot_dtype dtype;
    ingot_shape shape;
    size_t count;
    void *data;
    size_t room;
} ig_probed;

/* Start from zeroes, and close it whatever happens. */
typedef struct {
    ingot_engine *engine;
    ingot_context *context;
    ingot_host_tensor *sample;
    ig_probed *inputs, *outputs;
} ig_probe;

/* Makes FP32 copies of these values the outputs of a graph that is the caller's own. */
ingot_status ig_tap_values(ig_graph *graph, ig_value *const *values, size_t count,
                           ingot_error *error);
/* Builds the graph for any shapes, with nothing timed or logged. */
ingot_status ig_probe_build(ig_probe *probe, const ig_graph *graph, const ig_recipe *recipe,
                            ig_device *device, ingot_error *error);
ingot_status ig_probe_open(ig_probe *probe, const ingot_engine *engine, ingot_error *error);
/* Refuses a sample that has NaN or infinity. The outputs last until the next run. */
ingot_status ig_probe_run(ig_probe *probe, const ingot_samples *samples, size_t index,
                          ingot_error *error);
void ig_probe_close(ig_probe *probe);

ingot_status ig_check_samples(const ingot_samples *samples, ingot_error *error);

#endif
