/* Reading, writing and combining the elements of host tensors. */
#include "graph/reference.h"

#include <math.h>
#include <string.h>

ig_tensor ig_dense_like(const ig_tensor *tensor)
{
    ingot_shape shape = {.rank = tensor->rank};
    memcpy(shape.dims, tensor->dims, sizeof shape.dims);
    return ig_tensor_of_shape(tensor->dtype, &shape, NULL);
}

/* Inlined, so that each element size gets a loop without calls. */
static inline void copy_strided(const ig_tensor *to, const ig_tensor *from, int64_t size)
{
    ig_cursor write = {0}, read = {0};
    for (int64_t left = ig_tensor_count(to); left > 0; left--) {
        memcpy((char *)to->data + write.offset * size,
               (const char *)from->data + read.offset * size, (size_t)size);
        ig_advance(&write, to);
        ig_advance(&read, from);
    }
}

void ig_copy_elements(const ig_tensor *to, const ig_tensor *from)
{
    size_t size = ingot_dtype_size(to->dtype), count = (size_t)ig_tensor_count(to);
    if (count > 0 && ig_tensor_is_dense(to) && ig_tensor_is_dense(from))
        memmove(to->data, from->data, count * size);
    else if (size == sizeof(float))
        copy_strided(to, from, sizeof(float));
    else if (size == sizeof(uint16_t))
        copy_strided(to, from, sizeof(uint16_t));
    else
        copy_strided(to, from, (int64_t)size);
}

ig_scalar *ig_new_scalars(const ig_job *job, int64_t count)
{
    ig_scalar *scalars = IG_ARENA_NEW(job->scratch, ig_scalar, (size_t)count);
    if (!scalars) (void)IG_NO_MEMORY(job->error);
    return scalars;
}

ig_scalar *ig_read_elements(const ig_job *job, const ig_tensor *tensor)
{
    int64_t count = ig_tensor_count(tensor);
    ig_scalar *elements = ig_new_scalars(job, count);
    ig_cursor at = {0};
    for (int64_t i = 0; elements && i < count; i++, ig_advance(&at, tensor))
        elements[i] = ig_load(tensor, at.offset);
    return elements;
}

void ig_write_elements(const ig_tensor *tensor, const ig_scalar *elements)
{
    ig_cursor at = {0};
    for (int64_t i = 0, count = ig_tensor_count(tensor); i < count; i++, ig_advance(&at, tensor))
        ig_store(tensor, at.offset, elements[i]);
}

ig_scalar ig_reduce_start(ig_reduce_kind kind, ingot_dtype type)
{
    static const double starts[] = {[IG_REDUCE_SUM] = 0,
                                    [IG_REDUCE_PRODUCT] = 1,
                                    [IG_REDUCE_MAX] = -INFINITY,
                                    [IG_REDUCE_MIN] = INFINITY};
    return ig_scalar_from_real(type, starts[kind]);
}

ig_scalar ig_reduce_step(ig_reduce_kind kind, ingot_dtype type, ig_scalar so_far, ig_scalar next)
{
    static const ig_scalar_op ops[] = {[IG_REDUCE_SUM] = IG_ADD,
                                       [IG_REDUCE_PRODUCT] = IG_MUL,
                                       [IG_REDUCE_MAX] = IG_MAX,
                                       [IG_REDUCE_MIN] = IG_MIN};
    ingot_dtype wide = ig_dtype_is_float(type) ? INGOT_FLOAT64 : type;
    return ig_scalar_apply(ops[kind], wide, wide, (ig_scalar[]){so_far, next});
}
