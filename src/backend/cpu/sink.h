/* Takes the results of a kernel that computes a matrix block by block: its columns are the
 * ig_adjacent_axis of the result, and its rows all other axes.
 *
 * Where an ig_finish can do the epilogue and rows are evenly spaced, kernels store to the result.
 * Else they fill a buffer, which the finish or the interpreter takes while it is in the cache. */
#ifndef IG_BACKEND_CPU_SINK_H
#define IG_BACKEND_CPU_SINK_H

#include "backend/cpu/kernel.h"

/* The size of the buffer, for families that can cut their columns. */
#define IG_BLOCK_FLOATS 16384

typedef struct {
    int64_t row, col;
    ig_extent size;
} ig_block;

typedef struct {
    ig_job job;
    ig_extent matrix;
    ig_finish finish;
    const ig_tensor *residual;
    ig_destination origin; /* with NULL data if the interpreter is needed */
    bool is_direct;        /* no buffer is */
} ig_matrix_job;

/* How a matrix is cut into the blocks of tasks. */
typedef struct {
    ig_extent matrix, block;
    bool cols_outermost;
} ig_grid;

void ig_bind_sink(ig_matrix_job *job);
/* For a direct sink: in the result, and in any residual. */
bool ig_rows_lie_end_to_end(const ig_matrix_job *job);
/* Where the kernel is to put the block. `buffer` has room for it. */
ig_destination ig_begin_block(const ig_matrix_job *job, ig_block block, float *buffer);
void ig_end_block(const ig_matrix_job *job, ig_block block, float *buffer, const ig_worker *worker);
/* In place of those two, for sums in memory. The block's rows are `apart` rows of the matrix
 * apart. */
void ig_finish_block(const ig_matrix_job *job, ig_block block, int64_t apart, ig_tile sums,
                     const ig_worker *worker);

int64_t ig_grid_count(const ig_grid *grid);
/* `index` may run on over repeats of the grid; `*repeat` says which, and may be NULL. */
ig_block ig_grid_block(const ig_grid *grid, int64_t index, int64_t *repeat);

#endif
