/* An engine: a network fused, tuned and loaded for one device. */
#ifndef INGOT_ENGINE_H
#define INGOT_ENGINE_H

#include "ingot/network.h"
#include "ingot/options.h"
#include "ingot/weights.h"

typedef struct ingot_engine ingot_engine;

typedef enum { INGOT_DEVICE_CPU = 0, INGOT_DEVICE_CUDA = 1 } ingot_device_kind;

/* A second's work at a GPU's highest clocks, on the units that Ingot uses there. 0 if unknown. */
typedef struct {
    double bytes;
    double fp32_flops, tf32_flops, fp16_flops, int8_flops; /* BF16 is as FP16 */
    double reserved[3]; /* for later types, since other structs hold this one */
} ingot_peak_rates;

/* The key of metadata that a build adds, to say what in the model looks like a costly mistake. */
#define INGOT_CAUTION_KEY "ingot.caution"

typedef struct {
    ingot_device_kind device_kind;
    int device_index;
    const char *device_name;
    int threads;
    ingot_precision precision;
    bool rebuilt;           /* the file had no plan for this device, or it was ignored */
    size_t weight_bytes;    /* packed weights and constants on the device */
    const char *why_no_gpu; /* NULL unless the device "auto" had to take the CPU */
    ingot_peak_rates peak;
    double driver_seconds; /* spent starting the GPU's driver and its context */
    bool timing_only;      /* its INT8 ranges are made up, so its results mean nothing */
} ingot_engine_info;

INGOT_API ingot_status ingot_engine_build(const ingot_network *network,
                                          const ingot_options *options, ingot_engine **out,
                                          ingot_error *error);
/* The file appears whole or not at all. */
INGOT_API ingot_status ingot_engine_save(const ingot_engine *engine, const char *path,
                                         ingot_error *error);
/* Maps the file. Where it has no plan for the device, one is built, logged and cached. Build
 * options that differ from the engine's own are an error. */
INGOT_API ingot_status ingot_engine_load(const char *path, const ingot_options *options,
                                         ingot_engine **out, ingot_error *error);
/* Copies the bytes. */
INGOT_API ingot_status ingot_engine_load_memory(const void *bytes, size_t size,
                                                const ingot_options *options, ingot_engine **out,
                                                ingot_error *error);
/* A new engine, on the same device, with these weights in place of those of the same names. They
 * lie as in the model's file, and may be of any float type. Nothing is timed, and `engine` is left
 * as it is. Of the options only the log and the progress count.
 * A name that the engine lacks is an error, unless all of its own are given. */
INGOT_API ingot_status ingot_engine_refit(const ingot_engine *engine, const ingot_weights *weights,
                                          const ingot_options *options, ingot_engine **out,
                                          ingot_error *error);
/* The same with all the weights of a network that has the engine's layers, whatever their names.
 * This also works for a stripped engine. */
INGOT_API ingot_status ingot_engine_refit_to_network(const ingot_engine *engine,
                                                     const ingot_network *network,
                                                     const ingot_options *options,
                                                     ingot_engine **out, ingot_error *error);
INGOT_API void ingot_engine_free(ingot_engine *engine);

/* Engines built or loaded with these options then use this one's device, whatever device and
 * threads are set. Engines that run in turn should: on the CPU they then share one pool of threads,
 * where two pools would compete for the cores. NULL ends it. */
INGOT_API ingot_status ingot_options_share_device(ingot_options *options,
                                                  const ingot_engine *engine, ingot_error *error);

/* Whether the file starts as an engine does; false if it cannot be read. */
INGOT_API bool ingot_is_engine_file(const char *path);

INGOT_API const ingot_engine_info *ingot_engine_get_info(const ingot_engine *engine);
INGOT_API size_t ingot_engine_input_count(const ingot_engine *engine);
INGOT_API size_t ingot_engine_output_count(const ingot_engine *engine);
/* NULL past the end. */
INGOT_API const ingot_tensor_info *ingot_engine_input(const ingot_engine *engine, size_t index);
INGOT_API const ingot_tensor_info *ingot_engine_output(const ingot_engine *engine, size_t index);
/* An input that the io type made INT8 takes round(x / scale), from -128 to 127. 0 for any other. */
INGOT_API float ingot_engine_input_scale(const ingot_engine *engine, size_t index);
/* Whether only a run can tell the output's shape, as with the boxes that an NMS keeps. */
INGOT_API bool ingot_engine_output_is_sized_by_data(const ingot_engine *engine, size_t index);
/* The error lists the names that there are. */
INGOT_API ingot_status ingot_engine_find_input(const ingot_engine *engine, const char *name,
                                               size_t *index, ingot_error *error);
INGOT_API ingot_status ingot_engine_find_output(const ingot_engine *engine, const char *name,
                                                size_t *index, ingot_error *error);
/* At least 1. A context chooses among the profiles by itself, from the shapes that it is given. */
INGOT_API size_t ingot_engine_profile_count(const ingot_engine *engine);
/* With INGOT_DYNAMIC for a size that the profile leaves free. NULL past the end. */
INGOT_API const ingot_shape_range *ingot_engine_profile(const ingot_engine *engine, size_t profile,
                                                        size_t input);
/* The model's own key-value metadata, and any under INGOT_CAUTION_KEY; false past the end. */
INGOT_API bool ingot_engine_metadata(const ingot_engine *engine, size_t index, const char **key,
                                     const char **value);

#endif
