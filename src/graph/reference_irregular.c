#include "graph/reference.h"

#include <math.h>
#include <stdlib.h>

ingot_status ig_evaluate_scatter(const ig_job *job)
{
    const ig_tensor *x = job->inputs;
    const ig_irregular *how = &job->node->irregular;
    ig_scalar *result = ig_read_elements(job, x), *rows = ig_read_elements(job, x + 1),
              *updates = ig_read_elements(job, x + 2);
    if (!result || !rows || !updates) return INGOT_OUT_OF_MEMORY;
    ingot_dtype type = x->dtype == INGOT_BOOL ? INGOT_UINT8 : x->dtype;
    int64_t columns = x->dims[1];
    for (int64_t u = 0; u < x[1].dims[0]; u++) {
        int64_t row = rows[u].integer;
        for (int64_t c = 0; row >= 0 && row < x->dims[0] && c < columns; c++) {
            ig_scalar *at = &result[row * columns + c], update = updates[u * columns + c];
            *at = how->replaces ? update : ig_reduce_step(how->kind, type, *at, update);
        }
    }
    ig_write_elements(job->outputs, result);
    return INGOT_OK;
}

ingot_status ig_evaluate_prefix(const ig_job *job)
{
    const ig_tensor *x = job->inputs;
    ig_scalar *sums = ig_read_elements(job, x);
    if (!sums) return INGOT_OUT_OF_MEMORY;
    int64_t columns = x->dims[2];
    for (int64_t i = 0, count = ig_tensor_count(x); i < count; i++)
        if (i / columns % x->dims[1] > 0)
            sums[i] =
                ig_reduce_step(job->node->irregular.kind, x->dtype, sums[i - columns], sums[i]);
    ig_write_elements(job->outputs, sums);
    return INGOT_OK;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_scalars(ingot_dtype dtype, ig_scalar a, ig_scalar b)
{
    if (dtype == INGOT_UINT64) return COMPARE((uint64_t)a.integer, (uint64_t)b.integer);
    if (!ig_dtype_is_float(dtype)) return COMPARE(a.integer, b.integer);
    if (isnan(a.real) || isnan(b.real)) return COMPARE(!isnan(b.real), !isnan(a.real));
    return COMPARE(a.real, b.real);
}

typedef struct {
    const ig_job *job;
    const ig_scalar *elements;
    int64_t index;
} tuple;

static int compare_tuples(const void *first, const void *second)
{
    const tuple *a = first, *b = second;
    const ig_tensor *x = a->job->inputs;
    for (int64_t d = 0; d < x->dims[2]; d++) {
        int order = compare_scalars(x->dtype, a->elements[d], b->elements[d]);
        if (order) return a->job->node->irregular.descending ? -order : order;
    }
    return COMPARE(a->index, b->index);
}

ingot_status ig_evaluate_sort(const ig_job *job)
{
    const ig_tensor *x = job->inputs, *order = job->outputs;
    int64_t length = x->dims[1];
    if (order->dims[1] > length)
        return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT, "k is more than the axis holds");
    const ig_scalar *elements = ig_read_elements(job, x);
    tuple *tuples = IG_ARENA_NEW(job->scratch, tuple, length);
    if (!elements || !tuples) return IG_NO_MEMORY(job->error);
    for (int64_t a = 0; a < x->dims[0]; a++) {
        for (int64_t i = 0; i < length; i++)
            tuples[i] = (tuple){job, elements + (a * length + i) * x->dims[2], i};
        qsort(tuples, (size_t)length, sizeof *tuples, compare_tuples);
        for (int64_t k = 0; k < order->dims[1]; k++)
            ig_set_integer(order->data, order->dtype, a * order->strides[0] + k * order->strides[1],
                           tuples[k].index);
    }
    return INGOT_OK;
}

ingot_status ig_evaluate_compact(const ig_job *job)
{
    const ig_tensor *mask = job->inputs, *indices = job->outputs;
    int64_t count = 0;
    for (int64_t i = 0; i < mask->dims[0]; i++)
        if (ig_load(mask, i * mask->strides[0]).integer)
            ig_store(indices, count++ * indices->strides[0], (ig_scalar){.integer = i});
    for (int64_t i = count; i < mask->dims[0]; i++)
        ig_store(indices, i * indices->strides[0], (ig_scalar){.integer = -1});
    ig_store(&job->outputs[1], 0, (ig_scalar){.integer = count});
    return INGOT_OK;
}
