/* Small seeded graphs and tensors for tests. A test has no use for recovering from exhausted
 * memory, so these end the program instead. */
#ifndef HARNESS_KIT_H
#define HARNESS_KIT_H

#include "graph/control.h"
#include "graph/expr.h"
#include "graph/tensor.h"

#define KIT_MAX_INPUTS 8

typedef struct {
    ig_builder builder, *b;
    bool symbolic;
    ingot_dtype real; /* the float type of the precision under test */
    uint64_t seed;
    ingot_shape shapes[KIT_MAX_INPUTS]; /* the sizes that the inputs are meant to run at */
    struct {
        int64_t size;
        ig_dim dim;
    } symbols[KIT_MAX_INPUTS * INGOT_MAX_RANK];
    int symbol_count;
} kit;

/* Starts a graph, which the caller releases. */
ig_graph *kit_begin(kit *k, bool symbolic, ingot_dtype real);
/* Shapes are written "?2 16 ?9 ?7". In a symbolic graph a size with a `?` is a symbol, the same
 * for the same size. Inputs are named x0, x1... and outputs y0, y1... */
ig_value *kit_input(kit *k, ingot_dtype dtype, const char *shape);
void kit_output(kit *k, ig_value *value);
ig_dim kit_dim(kit *k, int64_t size);
/* FP32, uniform in (-bound, bound). */
ig_value *kit_constant(kit *k, int rank, const int64_t *dims, double bound);

/* A 0 in an array repeats the axis before it, or is 1 on the first. Without `own_padding`, the
 * padding is what keeps the size at a stride of 1. */
typedef struct {
    int taps[IG_MAX_SPATIAL], stride[IG_MAX_SPATIAL], dilation[IG_MAX_SPATIAL];
    bool own_padding;
    int before[IG_MAX_SPATIAL], after[IG_MAX_SPATIAL]; /* a 0 is a 0 */
} kit_window;

typedef struct {
    int filters;
    kit_window window;
    int groups; /* 0 for 1 */
    bool transposed;
} kit_conv;

ig_window kit_window_of(kit *k, const kit_window *window, const ig_value *x);
/* With a bias, and weights that keep the results near 1. */
ig_value *kit_convolve(kit *k, ig_value *x, const kit_conv *conv);
ig_value *kit_pointwise(kit *k, ig_value *x, int filters);
/* Outputs x through a further convolution, so that x itself stays inside the graph. That one is
 * depthwise, since those have few tactics. */
void kit_finish_inside(kit *k, ig_value *x);
ig_value *kit_with(kit *k, ig_scalar_op op, ig_value *x, double constant);
ig_value *kit_relu(kit *k, ig_value *x);

void *kit_need(void *allocated);
#define KIT_NEW(arena, type, count) ((type *)kit_need(IG_ARENA_NEW(arena, type, count)))
/* Where each element is, in row-major order, counted in elements from the tensor's data. */
int64_t *kit_offsets(const ig_tensor *tensor, ig_arena *arena);
/* Floats in (-1, 1); integers small, huge and extreme. */
void kit_fill(const ig_tensor *tensor, uint64_t *seed);
/* Dense and filled. */
ig_tensor kit_tensor(ingot_dtype dtype, const ingot_shape *shape, uint64_t *seed, ig_arena *arena);

#endif
