#include "backend/cpu/window.h"

enum { TABLE_POINTERS = 4096, ROW_MULTIPLE = 4 };

static int64_t most_rows(int64_t taps)
{
    return ig_max(ROW_MULTIPLE, ig_min(IG_MAX_WINDOW_ROWS, TABLE_POINTERS / taps));
}

size_t ig_window_scratch_bytes(int64_t taps)
{
    return sizeof(ig_window_scratch) + taps * most_rows(taps) * sizeof(float *);
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_window_job *window = (const ig_window_job *)job;
    ig_window_scratch *scratch = worker->scratch;
    ig_block block = ig_grid_block(&window->grid, task, NULL);
    ig_geometry geometry = window->geometry;
    if (geometry.x) geometry.x += block.col * ingot_dtype_size(geometry.dtype);
    ig_window_block work = {.dtype = geometry.dtype,
                            .size = block.size,
                            .to = ig_begin_block(&window->matrix, block, scratch->block)};
    ig_window_kind kind = window->prepare(window, &geometry, block, scratch, &work);
    job->kernel->cpu->isa->windows[kind](&work);
    ig_end_block(&window->matrix, block, scratch->block, worker);
}

void ig_bind_window(ig_window_job *job, const ig_window *window, int64_t taps,
                    const ig_operands *operands)
{
    ig_job *base = &job->matrix.job;
    job->geometry = ig_make_geometry(window, operands->inputs, &base->output, operands->dim_values);
    job->packed = operands->packed;
    ig_bind_sink(&job->matrix);
    ig_extent matrix = job->matrix.matrix;
    int64_t cols = ig_min(matrix.cols, IG_MAX_WINDOW_COLS);
    int64_t rows = ig_min(most_rows(taps), IG_BLOCK_FLOATS / 2 / cols);
    job->grid = (ig_grid){.matrix = matrix, .block = {rows / ROW_MULTIPLE * ROW_MULTIPLE, cols}};
    base->run = run;
    base->task_count = ig_grid_count(&job->grid);
    base->cycles = (double)matrix.rows * (double)(matrix.cols + 16) * (double)(taps + 4) / 8;
}
