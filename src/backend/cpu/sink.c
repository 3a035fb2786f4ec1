#include "backend/cpu/sink.h"

/* The widest patch for a result whose columns lie apart, so that its rows still fill lines. */
enum { SCATTERED_COLS = 32 };

static bool has_rows(const ig_tensor *tensor, const ig_space *space, bool of_bytes)
{
    const ig_space_axis *cols = &space->axes[0];
    bool has_type = of_bytes ? ig_dtype_is_byte(tensor->dtype)
                             : tensor->dtype == INGOT_FLOAT32 || tensor->dtype == INGOT_BFLOAT16;
    return has_type && (cols->size == 1 || tensor->strides[cols->axis] == 1);
}

static const ig_cpu_instr *argument_of(const ig_matrix_job *job, const ig_cpu_instr *instr,
                                       int which)
{
    return &job->job.epilogue.program->instrs[instr->instr.args[which]];
}

/* If `*top` is fused and of a kind from `first` to `last`, it becomes its argument. */
static bool peel_fused(const ig_matrix_job *job, const ig_cpu_instr **top, ig_fused first,
                       ig_fused last, ig_activation *out)
{
    ig_fused kind = (*top)->operation.activation.kind;
    if (kind < first || kind > last) return false;
    *out = (*top)->operation.activation;
    *top = argument_of(job, *top, 0);
    return true;
}

static bool peel_residual(ig_matrix_job *job, const ig_cpu_instr **top)
{
    if ((*top)->operation.activation.kind || (*top)->instr.op != IG_ADD) return false;
    for (int side = 0; side < 2; side++) {
        const ig_cpu_instr *load = argument_of(job, *top, side);
        bool of_bytes = peel_fused(job, &load, IG_FUSED_DEQUANTIZE, IG_FUSED_DEQUANTIZE,
                                   &job->finish.dequantize);
        const ig_bound_program *epilogue = &job->job.epilogue;
        const ig_tensor *tensor = &epilogue->bindings[load - epilogue->program->instrs].tensor;
        if (load->instr.op != IG_LOAD || !has_rows(tensor, &job->job.space, of_bytes)) continue;
        job->residual = tensor;
        job->finish.residual_dtype = tensor->dtype;
        job->finish.residual_bytes = (int64_t)ingot_dtype_size(tensor->dtype);
        *top = argument_of(job, *top, !side);
        return true;
    }
    return false;
}

static bool match_finish(ig_matrix_job *job)
{
    const ig_cpu_program *program = job->job.epilogue.program;
    const ig_cpu_instr *top = &program->instrs[program->count - 1];
    ingot_dtype dtype = job->job.output.dtype;
    ig_finish *finish = &job->finish;
    *finish = (ig_finish){.dtype = dtype, .bytes = (int64_t)ingot_dtype_size(dtype)};
    bool of_bytes = peel_fused(job, &top, IG_FUSED_QUANTIZE, IG_FUSED_QUANTIZE, &finish->quantize);
    bool ends_in_sum = peel_residual(job, &top);
    bool activates =
        peel_fused(job, &top, IG_FUSED_CLAMP, IG_FUSED_CLAMP_GATE, &finish->activation);
    if (!ends_in_sum) peel_residual(job, &top);
    finish->adds_last = ends_in_sum && activates;
    finish->is_simple = !finish->adds_last &&
                        (finish->activation.kind <= IG_FUSED_CLAMP ||
                         finish->activation.kind == IG_FUSED_CLAMP_GATE) &&
                        (!job->residual || finish->residual_bytes == finish->bytes);
    return top->instr.op == IG_ACC && has_rows(&job->job.output, &job->job.space, of_bytes);
}

void ig_bind_sink(ig_matrix_job *job)
{
    const ig_tensor *output = &job->job.output;
    ig_space *space = &job->job.space;
    ig_space_users users = ig_users_of(&job->job);
    *space = ig_space_as_matrix(&users, ig_adjacent_axis(job->job.kernel->step.node));
    job->matrix = (ig_extent){ig_tensor_count(output) / space->axes[0].size, space->axes[0].size};
    job->residual = NULL;
    job->origin = (ig_destination){.finish = &job->finish};
    bool matches = match_finish(job);
    job->is_direct = matches && space->rank == 2;
    if (!matches) return;
    job->origin.data = output->data;
    job->origin.stride = ig_stride_on(output, space->axes[1].axis) * job->finish.bytes;
    if (!job->residual) return;
    job->origin.residual = job->residual->data;
    job->origin.residual_stride =
        ig_stride_on(job->residual, space->axes[1].axis) * job->finish.residual_bytes;
}

bool ig_rows_lie_end_to_end(const ig_matrix_job *job)
{
    return job->origin.stride == job->matrix.cols * job->finish.bytes &&
           job->origin.residual_stride == job->matrix.cols * job->finish.residual_bytes;
}

ig_destination ig_begin_block(const ig_matrix_job *job, ig_block block, float *buffer)
{
    if (!job->is_direct) return ig_to_floats(buffer, block.size.cols);
    ig_destination to = job->origin;
    ig_move_destination(&to, &job->origin, block.row, block.col);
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

static void interpret_patch(const ig_job *job, ig_patch patch, const ig_worker *worker)
{
    if (patch.size.cols < IG_SHORT_ROW && patch.size.rows > patch.size.cols) {
        patch.row_axis = job->space.axes[0].axis;
        patch.col_axis = job->space.axes[1].axis;
        patch.size = (ig_extent){patch.size.cols, patch.size.rows};
        patch.acc = ig_tile_turned(patch.acc);
    }
    ig_interpret_into(job->epilogue, &patch, &job->output, worker->registers);
}

static void finish_patch(const ig_matrix_job *job, const ig_patch *patch, int64_t apart)
{
    ig_destination to = job->origin;
    to.data = ig_patch_of(&job->job.output, patch).data;
    if (job->residual) to.residual = ig_patch_of(job->residual, patch).data;
    to.stride *= apart;
    to.residual_stride *= apart;
    job->job.kernel->cpu->isa->finish(&to, patch->acc.data, patch->acc.row, patch->size);
}

void ig_finish_block(const ig_matrix_job *job, ig_block block, int64_t apart, ig_tile sums,
                     const ig_worker *worker)
{
    if (job->is_direct) {
        ig_destination to = ig_begin_block(job, block, NULL);
        to.stride *= apart;
        to.residual_stride *= apart;
        job->job.kernel->cpu->isa->finish(&to, sums.data, sums.row, block.size);
        return;
    }
    const ig_space *space = &job->job.space;
    ig_patch patch = {.row_axis = space->axes[1].axis, .col_axis = space->axes[0].axis};
    bool scattered = job->job.output.strides[patch.col_axis] != 1 && block.size.rows > 1;
    int64_t width = ig_min(block.size.cols, scattered ? SCATTERED_COLS : IG_PATCH_POINTS);
    int64_t most_rows = job->origin.data ? block.size.rows
                        : apart > 1      ? 1
                                         : IG_PATCH_POINTS / width;
    for (int64_t row = 0; row < block.size.rows; row += patch.size.rows) {
        int64_t run = ig_ceil_div(locate_row(space, block.row + row * apart, &patch), apart);
        patch.size.rows = ig_min(ig_min(run, block.size.rows - row), most_rows);
        for (int64_t col = 0; col < block.size.cols; col += width) {
            patch.origin[patch.col_axis] = block.col + col;
            patch.size.cols = ig_min(width, block.size.cols - col);
            patch.acc = ig_tile_at(sums, sizeof(float), row, col);
            if (job->origin.data)
                finish_patch(job, &patch, apart);
            else
                interpret_patch(&job->job, patch, worker);
        }
    }
}

void ig_end_block(const ig_matrix_job *job, ig_block block, float *buffer, const ig_worker *worker)
{
    if (!job->is_direct)
        ig_finish_block(job, block, 1, (ig_tile){buffer, block.size.cols, 1}, worker);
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
