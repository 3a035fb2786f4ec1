/* The product of two run-time operands, at any strides. Each task packs the part of the right one
 * that it needs, a chunk at a time. */
#include "backend/cpu/product.h"

typedef struct {
    ig_matrix_job matrix;
    ig_tensor left, right;
    ig_product product;
} matmul_job;

typedef struct {
    ig_product_scratch product;
    const char *rows[IG_MAX_BLOCK_ROWS];
} matmul_scratch;

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const matmul_job *matmul = (const matmul_job *)job;
    matmul_scratch *scratch = worker->scratch;
    int64_t number = 0;
    ig_block block = ig_grid_block(&matmul->product.grid, task, &number);
    ig_factors factors = {.taps = {scratch->rows, block.size.rows, 1}};
    if (matmul->product.depth) {
        ig_tile left = ig_matrix_of(&matmul->left, number);
        for (int64_t r = 0; r < block.size.rows; r++)
            scratch->rows[r] = ig_tile_at(left, sizeof(float), block.row + r, 0).data;
        factors.step = left.col;
        factors.right =
            ig_tile_at(ig_matrix_of(&matmul->right, number), sizeof(float), 0, block.col);
    }
    block.row += number * matmul->product.grid.matrix.rows;
    float *buffer = scratch->product.block;
    ig_multiply_block(&matmul->product, &factors, block.size,
                      ig_begin_block(&matmul->matrix, block, buffer), &scratch->product);
    ig_end_block(&matmul->matrix, block, buffer, worker);
}

static void bind(ig_job *job, const ig_operands *operands)
{
    matmul_job *matmul = (matmul_job *)job;
    matmul->left = operands->inputs[0];
    matmul->right = operands->inputs[1];
    ig_bind_sink(&matmul->matrix);
    int64_t rows = matmul->left.dims[matmul->left.rank - 2];
    int64_t depth = matmul->left.dims[matmul->left.rank - 1];
    ig_product_shape shape = {.repeats = matmul->matrix.matrix.rows / rows,
                              .size = {rows, matmul->matrix.matrix.cols},
                              .taps = 1,
                              .depth = depth,
                              .row_floats = ig_min(depth, IG_MAX_CHUNK_DEPTH),
                              .most_rows = IG_MAX_BLOCK_ROWS,
                              .panels = &job->kernel->cpu->isa->panels};
    shape.panel = ig_choose_panel(shape.panels, shape.size.cols);
    matmul->product = ig_plan_product(job, &shape);
    job->run = run;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)kernel, (void)dim_values;
    return sizeof(matmul_scratch);
}

const ig_family ig_matmul_family = {.name = "batched gemm",
                                    .job_bytes = sizeof(matmul_job),
                                    .scratch_bytes = scratch_bytes,
                                    .bind = bind};
