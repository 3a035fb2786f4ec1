/* A task owns a band of the result's rows and goes through all the updates in order, so the bits
 * do not depend on the threads. */
#include "backend/cpu/kernel.h"

enum { BATCH = 1024 };

typedef struct {
    ig_job job;
    ig_tensor x, rows, updates;
} scatter_job;

/* Dense updates in their held type, for the rows of a band. */
typedef struct {
    const ig_irregular *how;
    const int32_t *rows;
    int64_t row_stride, first_row, row_count;
    const void *updates;
    ig_extent size;
} batch;

#define EACH_COLUMN(value)                                                                         \
    for (int64_t c = 0; c < in->size.cols; c++) {                                                  \
        old = to[c * band.col];                                                                    \
        to[c * band.col] = value;                                                                  \
    }

/* `Wrapping` is the type of sums and products. NaN wins a comparison. */
#define DEFINE_FOLD(name, T, Wrapping)                                                             \
    static void name(ig_tile band, const batch *in)                                                \
    {                                                                                              \
        for (int64_t u = 0; u < in->size.rows; u++) {                                              \
            int64_t row = in->rows[u * in->row_stride] - in->first_row;                            \
            if (row < 0 || row >= in->row_count) continue;                                         \
            const T *from = (const T *)in->updates + u * in->size.cols;                            \
            T old, *to = (T *)band.data + row * band.row;                                          \
            if (in->how->replaces)                                                                 \
                for (int64_t c = 0; c < in->size.cols; c++) to[c * band.col] = from[c];            \
            else if (in->how->kind == IG_REDUCE_SUM)                                               \
                EACH_COLUMN((T)((Wrapping)old + (Wrapping)from[c]))                                \
            else if (in->how->kind == IG_REDUCE_PRODUCT)                                           \
                EACH_COLUMN((T)((Wrapping)old * (Wrapping)from[c]))                                \
            else if (in->how->kind == IG_REDUCE_MAX)                                               \
                EACH_COLUMN(old > from[c] || old != old ? old : from[c])                           \
            else                                                                                   \
                EACH_COLUMN(old < from[c] || old != old ? old : from[c])                           \
        }                                                                                          \
    }

DEFINE_FOLD(fold_f32, float, float)
DEFINE_FOLD(fold_f64, double, double)
DEFINE_FOLD(fold_i32, int32_t, uint32_t)
DEFINE_FOLD(fold_i64, int64_t, uint64_t)
DEFINE_FOLD(fold_u64, uint64_t, uint64_t)

static void fold(ingot_dtype dtype, ig_tile band, const batch *in)
{
    switch (dtype == INGOT_UINT64 ? dtype : ig_held_type(dtype)) {
    case INGOT_FLOAT32: fold_f32(band, in); break;
    case INGOT_FLOAT64: fold_f64(band, in); break;
    case INGOT_INT32: fold_i32(band, in); break;
    case INGOT_INT64: fold_i64(band, in); break;
    default: fold_u64(band, in); break;
    }
}

static bool touches_band(const batch *in)
{
    for (int64_t u = 0; u < in->size.rows; u++)
        if ((uint64_t)(in->rows[u * in->row_stride] - in->first_row) < (uint64_t)in->row_count)
            return true;
    return false;
}

static ig_tile tile_from(const ig_tensor *matrix, int64_t row, int64_t column)
{
    return ig_tile_at((ig_tile){matrix->data, matrix->strides[0], matrix->strides[1]},
                      ingot_dtype_size(matrix->dtype), row, column);
}

static void fold_updates(const scatter_job *s, ig_tile band, batch in, void *buffer)
{
    const ig_tensor *updates = &s->updates;
    ig_move_fn load = ig_loader(s->job.kernel->cpu->isa, updates->dtype);
    size_t held_bytes = ingot_dtype_size(ig_held_type(updates->dtype));
    int64_t columns = updates->dims[1], step = ig_max(BATCH / columns, 1);
    in.updates = buffer;
    for (int64_t u = 0; u < updates->dims[0]; u += step) {
        in.rows = (const int32_t *)s->rows.data + u * in.row_stride;
        in.size.rows = ig_min(step, updates->dims[0] - u);
        if (!touches_band(&in)) continue;
        for (int64_t c = 0; c < columns; c += BATCH) {
            in.size.cols = ig_min(BATCH, columns - c);
            ig_move(load, (ig_tile){buffer, in.size.cols, 1}, tile_from(updates, u, c), in.size);
            fold(updates->dtype, ig_tile_at(band, held_bytes, 0, c), &in);
        }
    }
}

static int64_t band_rows(const ig_kernel *kernel, int64_t rows)
{
    return ig_ceil_div(rows, kernel->cpu->device.threads);
}

/* A result that is not stored as it is held is worked on in the scratch memory. */
static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const scatter_job *s = (const scatter_job *)job;
    const ig_tensor *y = &job->output;
    const ig_isa *isa = job->kernel->cpu->isa;
    int64_t most = band_rows(job->kernel, y->dims[0]), first = task * most;
    ig_extent size = {ig_min(most, y->dims[0] - first), y->dims[1]};
    bool in_place = ig_held_type(y->dtype) == y->dtype;
    ig_tile result = tile_from(y, first, 0);
    ig_tile band = in_place ? result : (ig_tile){(int64_t *)worker->scratch + BATCH, size.cols, 1};
    ig_move(ig_loader(isa, s->x.dtype), band, tile_from(&s->x, first, 0), size);
    batch in = {&job->kernel->step.node->irregular, .row_stride = s->rows.strides[0],
                .first_row = first, .row_count = size.rows};
    fold_updates(s, band, in, worker->scratch);
    if (!in_place) ig_move(ig_storer(isa, y->dtype), result, band, size);
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_type *y = &kernel->step.node->outputs[0]->type;
    ingot_dtype held = ig_held_type(y->dtype);
    int64_t band = band_rows(kernel, dim_values[y->dims[0]]) * dim_values[y->dims[1]];
    return BATCH * sizeof(int64_t) + (held == y->dtype ? 0 : band * ingot_dtype_size(held));
}

static void bind(ig_job *job, const ig_operands *operands)
{
    scatter_job *s = (scatter_job *)job;
    s->x = operands->inputs[0];
    s->rows = operands->inputs[1];
    s->updates = operands->inputs[2];
    job->run = run;
    job->task_count = ig_ceil_div(s->x.dims[0], band_rows(job->kernel, s->x.dims[0]));
    job->cycles = (double)ig_tensor_count(&s->x) / 4 + (double)ig_tensor_count(&s->updates);
}

const ig_family ig_scatter_family = {.name = "scatter",
                                     .job_bytes = sizeof(scatter_job),
                                     .scratch_bytes = scratch_bytes,
                                     .bind = bind};
