#include "backend/cpu/sink.h"

/* The widest patch for a result whose columns lie apart, so that its rows still fill lines. */
enum { SCATTERED_COLS = 32 };

static bool has_float_rows(const ig_tensor *tensor, const ig_space *space)
{
    const ig_space_axis *cols = &space->axes[0];
    return tensor->dtype == INGOT_FLOAT32 && (cols->size == 1 || tensor->strides[cols->axis] == 1);
}

static bool match_epilogue(const ig_job *job, bool takes_residual, ig_destination *to)
{
    const ig_cpu_instr *instrs = job->epilogue.program->instrs;
    const ig_cpu_instr *top = &instrs[job->epilogue.program->count - 1];
    if (top->operation.activation.kind == IG_FUSED_CLAMP) {
        to->clamps = true;
        to->low = top->operation.activation.low;
        to->high = top->operation.activation.high;
        top = &instrs[top->instr.args[0]];
    }
    if (top->instr.op != IG_ADD || !takes_residual) return top->instr.op == IG_ACC;
    for (int side = 0; side < 2; side++) {
        ig_reg acc = top->instr.args[side], other = top->instr.args[!side];
        if (instrs[acc].instr.op != IG_ACC || instrs[other].instr.op != IG_LOAD) continue;
        const ig_tensor *residual = &job->epilogue.bindings[other].tensor;
        to->residual = residual->data;
        to->residual_stride = ig_stride_on(residual, job->space.axes[1].axis);
        return has_float_rows(residual, &job->space);
    }
    return false;
}

void ig_bind_sink(ig_matrix_job *job, bool takes_residual)
{
    const ig_tensor *output = &job->job.output;
    ig_space *space = &job->job.space;
    ig_space_users users = ig_users_of(&job->job);
    *space = ig_space_as_matrix(&users, ig_adjacent_axis(job->job.kernel->step.node));
    job->matrix = (ig_extent){ig_tensor_count(output) / space->axes[0].size, space->axes[0].size};
    job->direct = (ig_destination){.stride = ig_stride_on(output, space->axes[1].axis)};
    if (space->rank == 2 && has_float_rows(output, space) &&
        match_epilogue(&job->job, takes_residual, &job->direct))
        job->direct.data = output->data;
}

ig_destination ig_begin_block(const ig_matrix_job *job, ig_block block, float *buffer)
{
    if (!job->direct.data) return (ig_destination){.data = buffer, .stride = block.size.cols};
    ig_destination to = job->direct;
    ig_move_destination(&to, &job->direct, block.row, block.col);
    return to;
}

/* Returns how many rows follow from there along the patch's row axis. */
static int64_t locate_row(const ig_space *space, int64_t row, ig_patch *patch)
{
    for (int i = 1; i < space->rank; i++) {
        patch->origin[space->axes[i].axis] = row % space->axes[i].size;
        row /= space->axes[i].size;
    }
    return space->axes[1].size - patch->origin[space->axes[1].axis];
}

static void finish_patch(const ig_job *job, ig_patch patch, const ig_worker *worker)
{
    if (patch.size.cols < IG_SHORT_ROW && patch.size.rows > patch.size.cols) {
        patch.row_axis = job->space.axes[0].axis;
        patch.col_axis = job->space.axes[1].axis;
        patch.size = (ig_extent){patch.size.cols, patch.size.rows};
        patch.acc = ig_tile_turned(patch.acc);
    }
    ig_interpret_into(job->epilogue, &patch, &job->output, worker->registers);
}

void ig_end_block(const ig_matrix_job *job, ig_block block, float *buffer, const ig_worker *worker)
{
    if (job->direct.data) return;
    const ig_space *space = &job->job.space;
    ig_patch patch = {.row_axis = space->axes[1].axis, .col_axis = space->axes[0].axis};
    bool scattered = job->job.output.strides[patch.col_axis] != 1 && block.size.rows > 1;
    int64_t width = ig_min(block.size.cols, scattered ? SCATTERED_COLS : IG_PATCH_POINTS);
    for (int64_t row = 0; row < block.size.rows; row += patch.size.rows) {
        int64_t rows = ig_min(locate_row(space, block.row + row, &patch), block.size.rows - row);
        patch.size.rows = ig_min(rows, IG_PATCH_POINTS / width);
        for (int64_t col = 0; col < block.size.cols; col += width) {
            patch.origin[patch.col_axis] = block.col + col;
            patch.size.cols = ig_min(width, block.size.cols - col);
            patch.acc = (ig_tile){buffer + row * block.size.cols + col, block.size.cols, 1};
            finish_patch(&job->job, patch, worker);
        }
    }
}

int64_t ig_grid_count(const ig_grid *grid)
{
    return ig_ceil_div(grid->matrix.rows, grid->block.rows) *
           ig_ceil_div(grid->matrix.cols, grid->block.cols);
}

ig_block ig_grid_block(const ig_grid *grid, int64_t index, int64_t *repeat)
{
    int64_t down = ig_ceil_div(grid->matrix.rows, grid->block.rows);
    int64_t across = ig_ceil_div(grid->matrix.cols, grid->block.cols);
    if (repeat) *repeat = index / (down * across);
    index %= down * across;
    int64_t row = (grid->cols_outermost ? index % down : index / across) * grid->block.rows;
    int64_t col = (grid->cols_outermost ? index / down : index % across) * grid->block.cols;
    ig_extent size = {ig_min(grid->block.rows, grid->matrix.rows - row),
                      ig_min(grid->block.cols, grid->matrix.cols - col)};
    return (ig_block){row, col, size};
}
