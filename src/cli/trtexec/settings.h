/* What trtexec's flags ask for. */
#ifndef CLI_TRTEXEC_SETTINGS_H
#define CLI_TRTEXEC_SETTINGS_H

#include "cli/manual.h"

enum { TRT_MOST_PROFILES = 64, TRT_MOST_PAIRS = 64 };
enum { TRT_MIN, TRT_OPT, TRT_MAX, TRT_BOUNDS };
typedef enum { TRT_L0, TRT_L1, TRT_L2, TRT_L_INFINITY, TRT_COSINE } trt_loss;

/* Lists of NAME:VALUE stay as they were given, until the model is known. NULL is none. */
typedef struct {
    ingot_options *options;
    const char *model, *saved_engine, *loaded_engine, *calibration, *timing_cache;
    const char *input_formats, *output_formats, *layer_precisions, *layer_types;
    const char *shapes, *ranges[TRT_MOST_PROFILES][TRT_BOUNDS];
    int profile, profile_count, used_profile; /* `profile` is the one being given */
    bool fp16, bf16, int8, no_tf32, constrains_layers;

    struct {
        const char *inputs, *outputs;
    } pairs[TRT_MOST_PAIRS];
    int pair, pair_count;
    trt_loss loss;
    double most_loss, absolute_tolerance, relative_tolerance; /* `most_loss` is NaN until given */

    double warm_up_ms, seconds, sleep_ms, idle_ms;
    int iterations, averaged_runs, streams;
    const char *percentiles;
    bool skips_inference, transfers;

    const char *output_file, *times_file, *profile_file, *layers_file;
    bool dumps_output, dumps_profile, dumps_layers, dumps_bindings, details_layers;
    bool verbose, help;
} trt_settings;

extern const cli_program trt_program;

/* Free the options whatever the outcome. Notes on flags that mean nothing here are logged. */
ingot_status trt_parse(int count, char **words, trt_settings *out, ingot_error *error);

#endif
