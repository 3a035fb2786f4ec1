/* Softmax and norm over the last axis. */
#include "backend/cpu/sink.h"

#include <string.h>

enum { FLOATS_A_TASK = 4096, MOST_ROWS_A_TASK = 128, SHORT_SOFTMAX = 24 };

typedef struct {
    ig_matrix_job matrix;
    ig_tensor x;
    ig_grid grid;
    bool only_stores;
} rows_job;

static const float *row_of(const ig_tensor *x, int64_t row)
{
    const float *data = x->data;
    for (int axis = x->rank - 2; axis >= 0; axis--) {
        data += row % x->dims[axis] * x->strides[axis];
        row /= x->dims[axis];
    }
    return data;
}

/* Rows that would leave most of a vector empty become columns. */
static void softmax_sideways(const ig_isa *isa, const ig_tensor *x, ig_block block, ig_tile to)
{
    float cols[SHORT_SOFTMAX * MOST_ROWS_A_TASK];
    memset(cols, 0, block.size.cols * MOST_ROWS_A_TASK * sizeof(float));
    const ig_tile turned = {cols, 1, MOST_ROWS_A_TASK};
    const int64_t run = x->dims[x->rank - 2];
    for (int64_t r = 0, count = 0; r < block.size.rows; r += count) {
        count = ig_min(block.size.rows - r, run - (block.row + r) % run);
        ig_tile from = {(float *)row_of(x, block.row + r), x->strides[x->rank - 2], 1};
        ig_move(ig_copier(sizeof(float)), ig_tile_at(turned, sizeof(float), r, 0), from,
                (ig_extent){count, block.size.cols});
    }
    isa->softmax_cols(cols, (ig_extent){block.size.cols, block.size.rows}, MOST_ROWS_A_TASK);
    ig_move(ig_copier(sizeof(float)), to, turned, block.size);
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const rows_job *rows = (const rows_job *)job;
    const ig_node *node = job->kernel->step.node;
    const ig_isa *isa = job->kernel->cpu->isa;
    ig_row_fn routine = node->op == IG_OP_SOFTMAX ? isa->softmax : isa->norm;
    ig_block block = ig_grid_block(&rows->grid, task, NULL);
    ig_tile to = {worker->scratch, block.size.cols, 1};
    if (rows->only_stores) {
        ig_destination result = ig_begin_block(&rows->matrix, block, NULL);
        to = (ig_tile){result.data, result.stride / (int64_t)sizeof(float), 1};
    }
    if (node->op == IG_OP_SOFTMAX && block.size.cols <= SHORT_SOFTMAX && block.size.rows > 1) {
        softmax_sideways(isa, &rows->x, block, to);
    } else {
        for (int64_t r = 0; r < block.size.rows; r++)
            routine((float *)to.data + r * to.row, row_of(&rows->x, block.row + r), block.size.cols,
                    node->normalize.epsilon);
    }
    if (!rows->only_stores) ig_finish_block(&rows->matrix, block, 1, to, worker);
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_type *type = &kernel->step.node->outputs[0]->type;
    return ig_max(FLOATS_A_TASK, dim_values[type->dims[type->rank - 1]]) * sizeof(float);
}

static void bind(ig_job *job, const ig_operands *operands)
{
    rows_job *rows = (rows_job *)job;
    rows->x = operands->inputs[0];
    ig_bind_sink(&rows->matrix);
    rows->only_stores = rows->matrix.is_direct && job->output.dtype == INGOT_FLOAT32 &&
                        job->epilogue.program->count == 1;
    ig_extent matrix = rows->matrix.matrix;
    int64_t block_rows = ig_max(1, ig_min(MOST_ROWS_A_TASK, FLOATS_A_TASK / matrix.cols));
    rows->grid = (ig_grid){.matrix = matrix, .block = {block_rows, matrix.cols}};
    job->run = run;
    job->task_count = ig_grid_count(&rows->grid);
    job->cycles = (double)matrix.rows * (double)(matrix.cols + 64) * 2;
}

const ig_family ig_rows_family = {
    .name = "rows", .job_bytes = sizeof(rows_job), .scratch_bytes = scratch_bytes, .bind = bind};
