/* A task folds patches of the prologue into one tile, point by point, and then folds that tile in
 * halves along whichever of its two axes are reduced. So it is vectorised along the axis that is
 * adjacent in memory, reduced or not. A cascade of tiles keeps long sums accurate.
 *
 * A long reduction with too few results for the threads is first folded in parts. */
#include "backend/cpu/kernel.h"

#include <math.h>

enum { LEVELS = 4, FOLDS_A_LEVEL = 64, MOST_PART_TASKS = 16, FEWEST_VISITS_A_PART = 16 };

typedef struct reduce_job reduce_job;

typedef struct {
    ig_job job;
    const reduce_job *whole;
} parts_job;

struct reduce_job {
    ig_job job;
    ig_operation combine;
    ig_binding identity;
    size_t element_bytes;
    int64_t visits; /* patches for each task */
    int64_t parts;  /* of those; it does not depend on the threads, so neither does the result */
    parts_job first_stage;
};

/* The largest integer of the type, or the smallest. */
static ig_scalar extreme(ingot_dtype type, bool largest)
{
    if (type == INGOT_BOOL) return (ig_scalar){.integer = largest};
    ig_scalar infinity = {.real = largest ? INFINITY : -INFINITY};
    return ig_scalar_apply(IG_CAST, type, INGOT_FLOAT64, &infinity);
}

static ig_scalar identity_of(ig_reduce_kind kind, ingot_dtype type)
{
    if (kind == IG_REDUCE_MAX || kind == IG_REDUCE_MIN) return extreme(type, kind == IG_REDUCE_MIN);
    ig_scalar value = {.integer = kind == IG_REDUCE_PRODUCT};
    return ig_scalar_apply(IG_CAST, type, INGOT_INT64, &value);
}

static void reset(const reduce_job *reduce, ig_tile total, ig_extent size)
{
    ig_tile identity = {(void *)&reduce->identity, 0, 0};
    ig_move(ig_copier(reduce->element_bytes), total, identity, size);
}

static void fold(const reduce_job *reduce, ig_tile total, ig_tile more, ig_extent size)
{
    ig_apply(&reduce->combine, &total, (ig_tile[]){total, more}, size);
}

static ig_tile level_tile(const ig_worker *worker, int level, ig_extent size)
{
    return (ig_tile){(char *)worker->scratch + level * IG_REGISTER_BYTES, size.cols, 1};
}

/* Leaves one part of the reduction in the first level's tile. */
static void fold_patches(const reduce_job *reduce, int64_t part, ig_patch *patch, ig_extent size,
                         const ig_worker *worker)
{
    const int64_t start = reduce->visits * part / reduce->parts;
    const int64_t visits = reduce->visits * (part + 1) / reduce->parts - start;
    int levels = 1;
    for (int64_t n = visits; n > FOLDS_A_LEVEL && levels < LEVELS; n /= FOLDS_A_LEVEL) levels++;
    for (int level = 0; level < levels; level++)
        reset(reduce, level_tile(worker, level, size), size);
    ig_tile first = level_tile(worker, 0, size);
    for (int64_t visit = 0; visit < visits; visit++) {
        ig_locate_patch(&reduce->job.space, true, start + visit, patch);
        fold(reduce, first, ig_interpret(reduce->job.prologue, patch, worker->registers),
             patch->size);
        int64_t done = visit + 1;
        for (int level = 1; level < levels && done % FOLDS_A_LEVEL == 0; level++) {
            ig_tile full = level_tile(worker, level - 1, size);
            fold(reduce, level_tile(worker, level, size), full, size);
            reset(reduce, full, size);
            done /= FOLDS_A_LEVEL;
        }
    }
    for (int level = 1; level < levels; level++)
        fold(reduce, first, level_tile(worker, level, size), size);
}

/* Folds the later half of the columns onto the earlier, until at most `cols` are left. */
static ig_extent fold_cols(const reduce_job *reduce, ig_tile total, ig_extent size, int64_t cols)
{
    while (size.cols > cols) {
        int64_t kept = ig_round_up(size.cols, 2 * cols) / 2;
        fold(reduce, total, ig_tile_at(total, reduce->element_bytes, 0, kept),
             (ig_extent){size.rows, size.cols - kept});
        size.cols = kept;
    }
    return size;
}

static void fold_rows(const reduce_job *reduce, ig_tile total, ig_extent size)
{
    while (size.rows > 1) {
        int64_t half = size.rows / 2;
        size.rows -= half;
        fold(reduce, total, ig_tile_at(total, reduce->element_bytes, size.rows, 0),
             (ig_extent){half, size.cols});
    }
}

static ig_patch patch_of_task(const ig_space *space, int64_t task)
{
    ig_patch patch = {.size = {space->axes[space->rows].step, space->axes[space->cols].step}};
    ig_locate_patch(space, false, task, &patch);
    return patch;
}

static ig_extent results_of(const ig_space *space, ig_extent size)
{
    return (ig_extent){space->axes[space->rows].reduced ? 1 : size.rows,
                       space->axes[space->cols].reduced ? 1 : size.cols};
}

static ig_tile fold_part(const reduce_job *reduce, int64_t part, ig_patch patch,
                         const ig_worker *worker)
{
    const ig_space *space = &reduce->job.space;
    ig_extent size = patch.size;
    fold_patches(reduce, part, &patch, size, worker);
    ig_tile total = level_tile(worker, 0, size);
    if (space->axes[space->rows].reduced) {
        fold_rows(reduce, total, size);
        size.rows = 1;
    }
    if (!space->axes[space->cols].reduced) return total;
    /* What is left within a vector is folded on its side, across the results. */
    size = fold_cols(reduce, total, size, reduce->job.kernel->cpu->isa->lanes);
    ig_extent sideways = {size.cols, size.rows};
    ig_tile turned = level_tile(worker, 1, sideways);
    ig_move(ig_copier(reduce->element_bytes), turned, ig_tile_turned(total), sideways);
    fold_rows(reduce, turned, sideways);
    return ig_tile_turned(turned);
}

static ig_tile part_tile(const reduce_job *reduce, int64_t part, int64_t task, ig_extent size)
{
    int64_t number = part * reduce->job.task_count + task;
    return (ig_tile){ig_after_workers(&reduce->job) + number * IG_REGISTER_BYTES, size.cols, 1};
}

static void run_part(const ig_job *job, int64_t number, const ig_worker *worker)
{
    const reduce_job *reduce = ((const parts_job *)job)->whole;
    const int64_t part = number / reduce->job.task_count, task = number % reduce->job.task_count;
    const ig_patch patch = patch_of_task(&job->space, task);
    const ig_extent size = results_of(&job->space, patch.size);
    ig_move(ig_copier(reduce->element_bytes), part_tile(reduce, part, task, size),
            fold_part(reduce, part, patch, worker), size);
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const reduce_job *reduce = (const reduce_job *)job;
    ig_patch patch = patch_of_task(&job->space, task);
    const ig_extent size = results_of(&job->space, patch.size);
    patch.acc =
        reduce->parts == 1 ? fold_part(reduce, 0, patch, worker) : part_tile(reduce, 0, task, size);
    for (int64_t part = 1; part < reduce->parts; part++)
        fold(reduce, patch.acc, part_tile(reduce, part, task, size), size);
    patch.size = size;
    ig_interpret_into(job->epilogue, &patch, &job->output, worker->registers);
}

static void split_into_parts(reduce_job *reduce)
{
    ig_job *job = &reduce->job, *first = &reduce->first_stage.job;
    reduce->parts = 1;
    while (2 * reduce->parts * job->task_count <= MOST_PART_TASKS &&
           2 * reduce->parts * FEWEST_VISITS_A_PART <= reduce->visits)
        reduce->parts *= 2;
    if (reduce->parts == 1) return;
    reduce->first_stage = (parts_job){*job, reduce};
    first->run = run_part;
    first->task_count *= reduce->parts;
    job->before = first;
    job->cycles = 0;
}

static void bind(ig_job *job, const ig_operands *operands)
{
    static const ig_scalar_op combiners[] = {[IG_REDUCE_SUM] = IG_ADD,
                                             [IG_REDUCE_PRODUCT] = IG_MUL,
                                             [IG_REDUCE_MAX] = IG_MAX,
                                             [IG_REDUCE_MIN] = IG_MIN};
    reduce_job *reduce = (reduce_job *)job;
    const ig_reduce *attributes = &job->kernel->step.node->reduce;
    const ig_cpu_program *prologue = job->prologue.program;
    ingot_dtype type = prologue->instrs[prologue->count - 1].instr.type;
    reduce->combine = ig_make_operation(prologue->isa, combiners[attributes->kind], type, type, 2);
    reduce->element_bytes = ingot_dtype_size(ig_held_type(type));
    ig_write_held(&reduce->identity, type, identity_of(attributes->kind, type));

    int64_t extents[INGOT_MAX_RANK];
    job->cycles = (double)ig_tensor_count(&job->output) * (prologue->count + 2) / 4;
    for (int i = 0; i < attributes->rank; i++) {
        extents[i] = operands->dim_values[attributes->extents[i]];
        job->cycles *= (double)extents[i];
    }
    ig_space_users users = ig_users_of(job);
    job->space = ig_space_for(&users, extents, attributes->rank);
    reduce->visits = ig_patch_count(&job->space, true);
    job->run = run;
    job->task_count = ig_patch_count(&job->space, false);
    split_into_parts(reduce);
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)kernel, (void)dim_values;
    return LEVELS * IG_REGISTER_BYTES;
}

static size_t shared_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)kernel, (void)dim_values;
    return MOST_PART_TASKS * IG_REGISTER_BYTES;
}

const ig_family ig_reduce_family = {.name = "reduce",
                                    .job_bytes = sizeof(reduce_job),
                                    .scratch_bytes = scratch_bytes,
                                    .shared_bytes = shared_bytes,
                                    .bind = bind};
