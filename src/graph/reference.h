/* What the files of the reference evaluator share. */
#ifndef IG_GRAPH_REFERENCE_H
#define IG_GRAPH_REFERENCE_H

#include "graph/tensor.h"

/* One node to evaluate. */
typedef struct {
    const ig_node *node;
    const int64_t *dim_values; /* NULL where every dimension is a constant of `pool` */
    const ig_dims *pool;
    const ig_tensor *inputs, *outputs;
    ig_arena *scratch;
    ingot_error *error;
} ig_job;

static inline int64_t ig_job_size(const ig_job *job, ig_dim dim)
{
    return job->dim_values ? job->dim_values[dim] : ig_dim_const_or(job->pool, dim, 0);
}

/* A point of a tensor, which moves in row-major order. Start from zeroes. */
typedef struct {
    int64_t coords[INGOT_MAX_RANK], offset;
} ig_cursor;

static inline void ig_advance(ig_cursor *at, const ig_tensor *tensor)
{
    for (int axis = tensor->rank; axis-- > 0;) {
        if (++at->coords[axis] < tensor->dims[axis]) {
            at->offset += tensor->strides[axis];
            return;
        }
        at->offset -= (tensor->dims[axis] - 1) * tensor->strides[axis];
        at->coords[axis] = 0;
    }
}

static inline ig_scalar ig_load(const ig_tensor *tensor, int64_t offset)
{
    if (ig_dtype_is_float(tensor->dtype))
        return (ig_scalar){.real = ig_get_real(tensor->data, tensor->dtype, offset)};
    return (ig_scalar){.integer = ig_get_integer(tensor->data, tensor->dtype, offset)};
}

static inline void ig_store(const ig_tensor *tensor, int64_t offset, ig_scalar value)
{
    if (ig_dtype_is_float(tensor->dtype))
        ig_set_real(tensor->data, tensor->dtype, offset, value.real);
    else
        ig_set_integer(tensor->data, tensor->dtype, offset, value.integer);
}

/* The same sizes with row-major strides, and no data. */
ig_tensor ig_dense_like(const ig_tensor *tensor);
/* In row-major order, between tensors with the same dtype and number of elements. */
void ig_copy_elements(const ig_tensor *to, const ig_tensor *from);
/* Row-major scratch arrays: of a tensor's elements, and of zeroes. NULL sets the job's error. */
ig_scalar *ig_read_elements(const ig_job *job, const ig_tensor *tensor);
ig_scalar *ig_new_scalars(const ig_job *job, int64_t count);
void ig_write_elements(const ig_tensor *tensor, const ig_scalar *elements);

/* A reduction of registers of `type`, with floats held in FP64. */
ig_scalar ig_reduce_start(ig_reduce_kind kind, ingot_dtype type);
ig_scalar ig_reduce_step(ig_reduce_kind kind, ingot_dtype type, ig_scalar so_far, ig_scalar next);

ingot_status ig_run_program(const ig_job *job, ig_program program, const ig_tensor *output,
                            const ig_scalar *accumulators);
/* Runs the epilogue into `output`. `accumulators` are row-major, or NULL for a map. */
ingot_status ig_run_epilogue(const ig_job *job, const ig_tensor *output,
                             const ig_scalar *accumulators);

ingot_status ig_evaluate_reduce(const ig_job *job);
ingot_status ig_evaluate_matmul(const ig_job *job);
ingot_status ig_evaluate_conv(const ig_job *job);
ingot_status ig_evaluate_attention(const ig_job *job);
ingot_status ig_evaluate_pad(const ig_job *job);
ingot_status ig_evaluate_normalize(const ig_job *job);
ingot_status ig_evaluate_pool(const ig_job *job);
ingot_status ig_evaluate_resize(const ig_job *job);
ingot_status ig_evaluate_largest(const ig_job *job);
ingot_status ig_evaluate_nms(const ig_job *job);
ingot_status ig_evaluate_frames(const ig_job *job);
ingot_status ig_evaluate_scatter(const ig_job *job);
ingot_status ig_evaluate_prefix(const ig_job *job);
ingot_status ig_evaluate_sort(const ig_job *job);
ingot_status ig_evaluate_compact(const ig_job *job);

/* A tensor with a reference to its memory. The owner is NULL where that is someone else's. */
typedef struct {
    ig_tensor tensor;
    ig_blob *owner;
} ig_held;

/* Evaluates a node without regions into empty `outputs`, sharing its input's memory where it can.
 * Of `job` it takes the node, the sizes and the error. */
ingot_status ig_evaluate_held(ig_job job, const ig_held *const *inputs, ig_held *const *outputs);
/* Moves the elements to new memory unless they are dense already. */
ingot_status ig_make_dense(ig_held *held, ingot_error *error);
void ig_held_release(ig_held *held);

#endif
