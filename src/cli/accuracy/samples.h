/* Pictures or tensor files, as the samples that calibrate or verify. */
#ifndef CLI_ACCURACY_SAMPLES_H
#define CLI_ACCURACY_SAMPLES_H

#include "cli/session.h"
#include "cli/vision/flags.h"
#include "cli/vision/sources.h"
#include "media/picture.h"

/* The files for one input. */
typedef struct {
    const ingot_tensor_info *input;
    const char **paths; /* a sample each; or one file, which may hold many */
    size_t path_count, sample_count;
    cli_tensor tensor;
    ingot_shape sample_shape;
} cli_tensor_files;

/* Start from zeroes, and close it whatever happens. */
typedef struct {
    ingot_samples samples;
    ig_arena arena;

    cli_tensor_files *files;
    size_t input_count;

    cli_sources sources;
    ingot_engine *engine;
    ingot_vision *preparer;
    ig_picture *pictures;
    ingot_frame *frames;
    size_t batch;
    int64_t max_pixels;
} cli_samples;

/* For the session's engine, or else its network. A path may be given as NAME=PATH. */
ingot_status cli_samples_open(cli_samples *out, const cli_session *session, cli_paths paths,
                              ingot_error *error);
void cli_samples_close(cli_samples *samples);

/* For cli_samples_open, where the paths hold no tensors. */
ingot_status cli_open_pictures(cli_samples *out, const cli_session *session, cli_paths paths,
                               ingot_error *error);

#endif
