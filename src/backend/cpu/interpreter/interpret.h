/* The tile interpreter: runs a program on a patch of its domain, one instruction at a time.
 *
 * A value that does not vary along the rows or the columns of the patch is computed only once for
 * them, and a tensor that is fit to compute on is read where it lies. */
#ifndef IG_BACKEND_CPU_INTERPRETER_INTERPRET_H
#define IG_BACKEND_CPU_INTERPRETER_INTERPRET_H

#include "backend/cpu/interpreter/program.h"
#include "graph/tensor.h"

/* The most points in a patch. A few FP32 registers of this size fit in the first-level cache. */
#define IG_PATCH_POINTS 1024
#define IG_REGISTER_BYTES (IG_PATCH_POINTS * sizeof(int64_t))
/* An axis of size 1 that no tensor has. */
#define IG_NO_AXIS INGOT_MAX_RANK

/* A rectangle of a domain. A coordinate runs past its axis's end where axes are merged. */
typedef struct {
    int64_t origin[INGOT_MAX_RANK + 1];
    int row_axis, col_axis;
    ig_extent size;
    ig_tile acc; /* in its held type */
} ig_patch;

/* What an instruction reads at one set of shapes. */
typedef union {
    ig_tensor tensor;
    int32_t int32; /* these hold a CONST or a DIM */
    int64_t int64;
    float float32;
    double float64;
} ig_binding;

typedef struct {
    const ig_cpu_program *program;
    ig_binding *bindings; /* one an instruction */
} ig_bound_program;

static inline int64_t ig_stride_on(const ig_tensor *tensor, int axis)
{
    return axis < tensor->rank ? tensor->strides[axis] : 0;
}

static inline ig_tile ig_patch_of(const ig_tensor *tensor, const ig_patch *patch)
{
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        offset += patch->origin[axis] * tensor->strides[axis];
    return (ig_tile){(char *)tensor->data + offset * (int64_t)ingot_dtype_size(tensor->dtype),
                     ig_stride_on(tensor, patch->row_axis), ig_stride_on(tensor, patch->col_axis)};
}

void ig_bind_program(ig_bound_program bound, const ig_tensor *inputs, const int64_t *dim_values);
/* Of `registers` below, which are aligned to 64 bytes. */
size_t ig_register_bytes(const ig_cpu_program *program);

/* The result is in its held type, with a column stride of 0 or 1. It lasts until the registers are
 * used again. */
ig_tile ig_interpret(ig_bound_program bound, const ig_patch *patch, void *registers);
void ig_interpret_into(ig_bound_program bound, const ig_patch *patch, const ig_tensor *output,
                       void *registers);
/* As operation->run, but as one long row where the tiles allow. */
void ig_apply(const ig_operation *operation, const ig_tile *out, const ig_tile *args,
              ig_extent size);

/* ---- Between the interpreter's own files ---- */

#define IG_FETCH_REGISTERS 4

/* The sum of `values`, unless they have no data, and of a coordinate, if `axis` is not -1. With a
 * coordinate, the values do not vary. */
typedef struct {
    ig_tile values;
    bool is_wide; /* INT64, and else INT32 */
    int axis;
} ig_index;

/* Elements in the tensor's own dtype, at any strides: in the tensor itself where they are evenly
 * spaced, and else in `spare`, which is IG_FETCH_REGISTERS registers. */
ig_tile ig_fetch(const ig_tensor *tensor, const ig_index *indices, const ig_patch *patch,
                 void *spare);

#endif
