/* The blocked matrix product under conv and matmul.
 *
 * The left operand is read where it lies, through a table of taps. The right one is cut into panels
 * a few vectors wide, and those into chunks that stay in the cache while rows pass over them. */
#ifndef IG_BACKEND_CPU_PRODUCT_H
#define IG_BACKEND_CPU_PRODUCT_H

#include "backend/cpu/sink.h"

#define IG_MAX_BLOCK_ROWS 256
#define IG_MAX_CHUNK_DEPTH 384

typedef struct {
    const ig_panel_kernels *kernels;
    int64_t width;
} ig_panel;

/* `repeats` products of [rows, taps * depth] by [taps * depth, cols]. */
typedef struct {
    int64_t repeats;
    ig_extent size;
    int64_t taps, depth;
    int64_t row_floats;        /* of the left operand, that a further row brings into the cache */
    int64_t most_rows;         /* in a block */
    bool is_packed, is_direct; /* the right operand; the job's sink */
    double zero_share;         /* of packed weights that fill whole taps of a panel with zeroes */
    const ig_panels *panels;
    ig_panel panel; /* the one of those that the right operand is packed in */
} ig_product_shape;

typedef struct {
    const ig_panels *panels;
    ig_panel panel;
    ig_grid grid;
    bool rows_outermost; /* all of the weights stay in the cache, so each row is met only once */
    bool skips_zero_taps;
    int64_t depth, chunk_taps, chunk_depth;
} ig_product;

typedef struct {
    float block[IG_BLOCK_FLOATS];
    float sums[IG_MAX_BLOCK_ROWS * IG_MAX_PANEL_WIDTH];
    float chunk[IG_MAX_CHUNK_DEPTH * IG_MAX_PANEL_WIDTH];
} ig_product_scratch;

typedef struct {
    ig_taps taps;
    int64_t first, step; /* as in ig_product_tile */
    /* From the block's first column on: either panels, each its biases and then its weights, */
    const float *packed;
    ig_tile right;        /* or a matrix to pack on the way, for a single tap. */
    int64_t row;          /* where the block starts */
    void *square_scratch; /* for a matrix unit */
    ig_bytes wanted_next; /* prefetched on the way, if the weights need no fetching */
} ig_factors;

extern const float ig_no_bias[IG_MAX_PANEL_WIDTH];

/* Of a tensor [..., rows, cols], counting over its leading axes. */
ig_tile ig_matrix_of(const ig_tensor *tensor, int64_t number);

/* The one that wastes least on this many columns. */
ig_panel ig_choose_panel(const ig_panels *panels, int64_t cols);
/* Also sets the job's task count, which is the grid's for each repeat, and its cycles. */
ig_product ig_plan_product(ig_job *job, const ig_product_shape *shape);
/* Passes all rows over one chunk, and may prefetch as many weights again from after it. `tile` is
 * set up for the first row. */
void ig_multiply_chunk(ig_panel panel, ig_product_tile tile, int64_t rows, bool prefetches);
void ig_multiply_block(const ig_product *product, const ig_factors *factors, ig_extent size,
                       ig_destination to, ig_product_scratch *scratch);

#endif
