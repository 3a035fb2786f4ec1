/* What depthwise convolution, pooling and resizing share: each channel of a result comes from the
 * same channel of a few pixels. */
#ifndef IG_BACKEND_CPU_WINDOW_H
#define IG_BACKEND_CPU_WINDOW_H

#include "backend/cpu/sink.h"
#include "backend/cpu/taps.h"

#define IG_MAX_WINDOW_ROWS 256
#define IG_MAX_WINDOW_COLS 1024

typedef struct {
    float block[IG_BLOCK_FLOATS];
    uint32_t padding[IG_MAX_WINDOW_COLS];
    float weights[IG_MAX_WINDOW_ROWS << IG_MAX_SPATIAL];
    const char *sources[];
} ig_window_scratch;

typedef struct ig_window_job ig_window_job;
struct ig_window_job {
    ig_matrix_job matrix;
    ig_geometry geometry;
    ig_grid grid;
    /* Gives the block its taps and weights. `geometry` starts at the block's first channel. */
    ig_window_kind (*prepare)(const ig_window_job *job, const ig_geometry *geometry, ig_block block,
                              ig_window_scratch *scratch, ig_window_block *out);
    ig_strip_fn strip; /* if not NULL, for a depthwise layer, in place of `prepare` */
    const float *packed;
    int64_t weight_stride;
};

size_t ig_window_scratch_bytes(int64_t taps);
/* All but `prepare` and `strip`. `window` may be NULL. Neighbouring pixels of few channels become
 * one, of up to `joined_cols` columns, where they lie end to end. */
void ig_bind_window(ig_window_job *job, const ig_window *window, int64_t taps, int64_t joined_cols,
                    const ig_operands *operands);
/* As many rows of the matrix, or fewer, so that strips are seldom cut short. */
int64_t ig_whole_strips(const ig_window_job *job, int64_t rows);
/* The block is no larger than those of the job's grid. */
void ig_slide_window(const ig_window_job *window, ig_block block, ig_destination to,
                     ig_window_scratch *scratch);
/* Of a worker's scratch: the end of its table of taps. */
char *ig_after_sources(ig_window_scratch *scratch, int64_t taps);

#endif
