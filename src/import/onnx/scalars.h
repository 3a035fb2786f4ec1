/* Building blocks for operands of one element, and for loops of a known length. */
#ifndef IG_IMPORT_ONNX_SCALARS_H
#define IG_IMPORT_ONNX_SCALARS_H

#include "import/onnx/lowering.h"

/* The only element of an operand as `dtype`, at every point of `domain`. */
ig_reg ig_onnx_everywhere(ig_expr *e, ig_value *operand, const ig_type *domain, ingot_dtype dtype);
/* The only element of an input, which sets a size and is guarded not to be negative. */
ig_dim ig_onnx_size_operand(ig_lowering *op, int input, const char *name);

enum { IG_MOST_STATES = 2 };

/* A loop whose trips follow from sizes, so that none of them waits for the device. */
typedef struct {
    int count;
    ig_value *states[IG_MOST_STATES]; /* the first ones; within the body its own; then the last */
    ig_value *trip;                   /* within the body: an INT64 scalar */
    ig_value *limit, *always, *first[IG_MOST_STATES];
    ig_region *body;
} ig_counted_loop;

/* Start from the count and the states. */
void ig_begin_counted_loop(ig_builder *b, ig_counted_loop *loop, ig_dim trips);
/* The body leaves the next states in the loop. Returns the stack of `layer`, unless it is NULL. */
ig_value *ig_end_counted_loop(ig_builder *b, ig_counted_loop *loop, ig_value *layer);

#endif
