/* How a kernel's flat index walks the axes of a domain. */
#ifndef IG_BACKEND_CUDA_EMIT_LOOPS_H
#define IG_BACKEND_CUDA_EMIT_LOOPS_H

#include "backend/cuda/emit/emitter.h"

/* Neighbouring axes that every tensor crosses at one stride are one loop. Its variable is named
 * after its innermost axis, the head: `c2` for axis 2. */
typedef struct {
    int head;
    ig_kernel_value size;
} ig_loop;

typedef struct {
    ig_loop at[INGOT_MAX_RANK]; /* innermost first */
    int count;
    int lane_axis; /* the head of the loop that goes a thread's lanes at a time; or -1 */
} ig_loops;

/* Lists the axes from `first` to before `end` that are longer than 1, by the tensor's strides,
 * smallest first. Those that it does not move along come last. Returns how many there are. */
int ig_order_axes(const ig_dims *pool, const ig_value *tensor, const ig_type *domain, int first,
                  int end, int *order);
ig_loops ig_make_loops(const ig_step *step, const ig_type *domain, const int *order, int count,
                       int lane_axis);
/* A bit for each loop's head. */
unsigned ig_loop_heads(const ig_loops *loops);
int64_t ig_loops_count(const ig_loops *loops, int lanes, const int64_t *dim_values);
/* The widest useful number of lanes, up to `most`, for the lane loop. */
int ig_lanes_that_fit(const ig_dims *pool, const ig_loops *loops, int most);

/* Defines the types Item and Offset, 32 bits wide where that is certain to be enough. */
void ig_emit_index_types(ig_emitter *e, const ig_type *domain);
/* Defines `Item NAME(o)`. */
void ig_emit_count(ig_emitter *e, const char *name, const ig_loops *loops);
/* Declares the loops' variables from the Item `index`, and `count` if one of them has the lanes. */
void ig_emit_coordinates(ig_emitter *e, const ig_loops *loops, const char *index);

#endif
