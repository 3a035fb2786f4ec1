/* Reading, writing and combining the elements of host tensors. */
#include "base/sizes.h"
#include "graph/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

ig_tensor ig_dense_like(const ig_tensor *tensor)
{
    ingot_shape shape = {.rank = tensor->rank};
    memcpy(shape.dims, tensor->dims, sizeof shape.dims);
    return ig_tensor_of_shape(tensor->dtype, &shape, NULL);
}

typedef struct {
    int64_t size, to_step, from_step;
} copied_axis;

/* Takes out of both tensors the axis along which `guide`, one of them, has its least stride. */
static copied_axis take_nearest_axis(ig_tensor *to, ig_tensor *from, const ig_tensor *guide)
{
    int nearest = -1;
    for (int axis = 0; axis < guide->rank; axis++)
        if (guide->dims[axis] > 1 &&
            (nearest < 0 || llabs(guide->strides[axis]) < llabs(guide->strides[nearest])))
            nearest = axis;
    if (nearest < 0) return (copied_axis){.size = 1};
    copied_axis taken = {to->dims[nearest], to->strides[nearest], from->strides[nearest]};
    to->dims[nearest] = from->dims[nearest] = 1;
    return taken;
}

/* In bands, so that a transpose uses the whole of each cache line that it reads. */
static inline void copy_plane(char *to, const char *from, copied_axis rows, copied_axis columns,
                              int64_t size)
{
    enum { BAND = 16 };
    for (int64_t first = 0; first < columns.size; first += BAND)
        for (int64_t row = 0; row < rows.size; row++)
            for (int64_t i = first; i < ig_min(first + BAND, columns.size); i++)
                memcpy(to + (row * rows.to_step + i * columns.to_step) * size,
                       from + (row * rows.from_step + i * columns.from_step) * size, (size_t)size);
}

/* Inlined, so that each element size gets a loop without calls. */
static inline void copy_strided(const ig_tensor *whole_to, const ig_tensor *whole_from,
                                int64_t size)
{
    ig_tensor to = *whole_to, from = *whole_from;
    copied_axis rows = {.size = 1}, columns = {.size = 1};
    /* A reshape's two sides have no axes in common. */
    if (to.rank == from.rank &&
        memcmp(to.dims, from.dims, (size_t)to.rank * sizeof *to.dims) == 0) {
        columns = take_nearest_axis(&to, &from, &to);
        rows = take_nearest_axis(&to, &from, &from);
    }
    ig_cursor write = {0}, read = {0};
    for (int64_t left = ig_tensor_count(&to); left > 0; left--) {
        copy_plane((char *)to.data + write.offset * size,
                   (const char *)from.data + read.offset * size, rows, columns, size);
        ig_advance(&write, &to);
        ig_advance(&read, &from);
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
