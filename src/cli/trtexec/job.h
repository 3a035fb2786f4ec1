/* One run of the program, and its steps in their order. */
#ifndef CLI_TRTEXEC_JOB_H
#define CLI_TRTEXEC_JOB_H

#include "cli/layers.h"
#include "settings.h"

/* One timed run. Each is a start and an end, in ms since the first run began. */
enum { TRT_ENQUEUE, TRT_UPLOAD, TRT_COMPUTE, TRT_DOWNLOAD, TRT_STAGES };
typedef struct {
    double start[TRT_STAGES], end[TRT_STAGES];
} trt_timing;

typedef struct {
    const trt_settings *settings;
    cli_session session; /* without arguments */
    trt_timing *timings;
    size_t timing_count, warm_up_count;
    cli_layers layers;
    double *layer_ms; /* [layer][pass] */
    size_t passes;
} trt_job;

/* Builds or loads the engine, and saves it. */
ingot_status trt_make_engine(trt_job *job, ingot_error *error);
/* Gives the context its shapes, and lists the layers. */
ingot_status trt_choose_shapes(trt_job *job, ingot_error *error);
/* Runs once on a pair's inputs, and compares the outputs with its own if it has any. */
ingot_status trt_run_pair(trt_job *job, int pair, ingot_error *error);
/* With the last pair's inputs. */
ingot_status trt_time_runs(trt_job *job, ingot_error *error);
ingot_status trt_print_summary(const trt_job *job, ingot_error *error);
/* These four do what the settings ask, which may be nothing. */
ingot_status trt_report_layers(const trt_job *job, ingot_error *error);
ingot_status trt_report_tensors(const trt_job *job, ingot_error *error);
ingot_status trt_report_times(const trt_job *job, ingot_error *error);
ingot_status trt_report_profile(trt_job *job, ingot_error *error);

static inline double trt_stage_ms(const trt_timing *timing, int stage)
{
    return timing->end[stage] - timing->start[stage];
}

static inline double trt_latency_ms(const trt_timing *timing)
{
    return trt_stage_ms(timing, TRT_UPLOAD) + trt_stage_ms(timing, TRT_COMPUTE) +
           trt_stage_ms(timing, TRT_DOWNLOAD);
}

/* Sorts the numbers, of which there is at least one. */
double trt_median(double *numbers, size_t count);

#endif
