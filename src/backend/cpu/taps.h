/* Tables of what a block of pixels reads. They stand in for an im2col buffer. */
#ifndef IG_BACKEND_CPU_TAPS_H
#define IG_BACKEND_CPU_TAPS_H

#include "backend/cpu/isa.h"
#include "graph/tensor.h"

typedef struct {
    int64_t in, out;   /* sizes */
    int64_t in_stride; /* bytes */
    int64_t taps, stride, dilation, before, after;
} ig_window_axis;

/* A window over a tensor with adjacent channels. Missing leading axes have a size of 1. */
typedef struct {
    const char *x;
    ingot_dtype dtype;
    int64_t batch_stride, pixel_bytes;
    ig_window_axis axes[IG_MAX_SPATIAL];
    int64_t span; /* neighbouring pixels that one tap reads; above 1, they lie end to end */
} ig_geometry;

typedef struct {
    int64_t image, at[IG_MAX_SPATIAL];
} ig_pixel;

/* Along the axis; it may be outside the input. */
static inline int64_t ig_source_of(const ig_window_axis *axis, int64_t result, int64_t tap)
{
    return result * axis->stride + tap * axis->dilation - axis->before;
}

/* `window` is NULL for one of a single tap. */
ig_geometry ig_make_geometry(const ig_window *window, const ig_tensor *x, const ig_tensor *result,
                             const int64_t *dim_values);
/* Makes one tap of all those along the last axis, if their pixels lie end to end. Returns how many
 * it now stands for. */
int64_t ig_join_taps(ig_geometry *geometry);
/* Makes one wide result of each `count` along the last axis, which has a stride of 1. */
void ig_join_results(ig_geometry *geometry, int64_t count);
/* Whether result number n reads only the pixel that lies n pixels after the first. */
bool ig_reads_end_to_end(const ig_geometry *geometry, int64_t images);
int64_t ig_window_taps(const ig_window *window);
/* Results are numbered in row-major order. */
ig_pixel ig_pixel_at(const ig_geometry *geometry, int64_t number);
/* `count` stays within the pixel's row, or just reaches its end. */
void ig_advance_pixel(const ig_geometry *geometry, ig_pixel *pixel, int64_t count);

void ig_fill_evenly(const char **out, int64_t count, const char *first, int64_t step);
/* Fills `sources`, a pointer for each tap and pixel. Taps outside the input read `padding`. Those
 * that are only partly outside are put together in `patches`, which has room for them all. */
ig_taps ig_fill_taps(const ig_geometry *geometry, int64_t first_pixel, int64_t pixels,
                     const char *padding, char *patches, const char **sources);

#endif
