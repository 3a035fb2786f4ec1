/* Running sums and products, with floats accumulated in FP64; and compaction. */
#include "backend/cpu/kernel.h"

enum { TILE = 1024, COLUMNS_A_TASK = 64 };

typedef struct {
    ig_job job;
    ig_tensor x;
    int64_t *count; /* of a compaction */
} prefix_job;

typedef union {
    double real;
    uint64_t integer;
} total;

/* In place, down the columns of a dense tile. */
#define DEFINE_SCAN(name, T, Total, member)                                                        \
    static void name(T *tile, ig_extent size, total *totals, bool multiplies)                      \
    {                                                                                              \
        for (int64_t c = 0; c < size.cols; c++) {                                                  \
            Total so_far = totals[c].member;                                                       \
            for (int64_t i = c; i < size.rows * size.cols; i += size.cols) {                       \
                so_far = multiplies ? so_far * tile[i] : so_far + tile[i];                         \
                tile[i] = (T)so_far;                                                               \
            }                                                                                      \
            totals[c].member = so_far;                                                             \
        }                                                                                          \
    }

DEFINE_SCAN(scan_f32, float, double, real)
DEFINE_SCAN(scan_f64, double, double, real)
DEFINE_SCAN(scan_32, uint32_t, uint64_t, integer)
DEFINE_SCAN(scan_64, uint64_t, uint64_t, integer)

static ig_tile tile_from(const ig_tensor *x, int64_t a, int64_t row, int64_t column)
{
    int64_t offset = a * x->strides[0] + row * x->strides[1] + column * x->strides[2];
    return (ig_tile){(char *)x->data + offset * (int64_t)ingot_dtype_size(x->dtype), x->strides[1],
                     x->strides[2]};
}

static void run_prefix(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_tensor *x = &((const prefix_job *)job)->x, *y = &job->output;
    const ig_isa *isa = job->kernel->cpu->isa;
    bool multiplies = job->kernel->step.node->irregular.kind == IG_REDUCE_PRODUCT;
    int64_t tasks = ig_ceil_div(x->dims[2], COLUMNS_A_TASK), a = task / tasks,
            column = task % tasks * COLUMNS_A_TASK;
    ig_extent size = {0, ig_min(COLUMNS_A_TASK, x->dims[2] - column)};
    total totals[COLUMNS_A_TASK],
        start = ig_dtype_is_float(x->dtype) ? (total){multiplies} : (total){.integer = multiplies};
    for (int64_t c = 0; c < size.cols; c++) totals[c] = start;
    ig_tile tile = {worker->scratch, size.cols, 1};
    for (int64_t row = 0; row < x->dims[1]; row += size.rows) {
        size.rows = ig_min(TILE / size.cols, x->dims[1] - row);
        ig_move(ig_loader(isa, x->dtype), tile, tile_from(x, a, row, column), size);
        switch (ig_held_type(x->dtype)) {
        case INGOT_FLOAT32: scan_f32(tile.data, size, totals, multiplies); break;
        case INGOT_FLOAT64: scan_f64(tile.data, size, totals, multiplies); break;
        case INGOT_INT32: scan_32(tile.data, size, totals, multiplies); break;
        default: scan_64(tile.data, size, totals, multiplies); break;
        }
        ig_move(ig_storer(isa, y->dtype), tile_from(y, a, row, column), tile, size);
    }
}

static size_t prefix_scratch(const ig_kernel *kernel, const int64_t *dim_values)
{
    (void)kernel, (void)dim_values;
    return TILE * sizeof(total);
}

static void bind_prefix(ig_job *job, const ig_operands *operands)
{
    const ig_tensor *x = operands->inputs;
    ((prefix_job *)job)->x = *x;
    job->run = run_prefix;
    job->task_count = x->dims[0] * ig_ceil_div(x->dims[2], COLUMNS_A_TASK);
    job->cycles = 4 * (double)ig_tensor_count(x);
}

/* Without a branch, this takes about a cycle an element. */
static void run_compact(const ig_job *job, int64_t task, const ig_worker *worker)
{
    (void)task, (void)worker;
    const prefix_job *p = (const prefix_job *)job;
    const uint8_t *mask = p->x.data;
    int32_t *indices = job->output.data;
    int64_t count = 0, length = p->x.dims[0], from = p->x.strides[0], to = job->output.strides[0];
    for (int64_t i = 0; i < length; i++) {
        indices[count * to] = (int32_t)i;
        count += mask[i * from] != 0;
    }
    for (int64_t i = count; i < length; i++) indices[i * to] = -1;
    *p->count = count;
}

static void bind_compact(ig_job *job, const ig_operands *operands)
{
    prefix_job *p = (prefix_job *)job;
    p->x = operands->inputs[0];
    p->count = operands->outputs[1].data;
    job->run = run_compact;
    job->task_count = 1;
}

const ig_family ig_prefix_family = {.name = "prefix",
                                    .job_bytes = sizeof(prefix_job),
                                    .scratch_bytes = prefix_scratch,
                                    .bind = bind_prefix};
const ig_family ig_compact_family = {
    .name = "compact", .job_bytes = sizeof(prefix_job), .bind = bind_compact};
