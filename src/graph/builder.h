/* Adds nodes to a graph, inferring their types and guarding what cannot be proved.
 *
 * A builder remembers its first error. From then on every call does nothing and returns a
 * harmless placeholder (an FP32 scalar with id 0 and no node), so lowerings need no checks. */
#ifndef IG_GRAPH_BUILDER_H
#define IG_GRAPH_BUILDER_H

#include "graph/graph.h"

typedef struct {
    ig_graph *graph;
    ig_dims *dims; /* the graph's */
    ig_region *region;
    ig_origin origin; /* given to new nodes and guards */
    ingot_error error;
    ig_value placeholder;
    ig_region no_region; /* likewise */
} ig_builder;

void ig_builder_init(ig_builder *b, ig_graph *graph);
bool ig_builder_ok(const ig_builder *b);
/* The first error, the pool's included. */
ingot_status ig_builder_status(const ig_builder *b, ingot_error *error);
/* The message gains the origin's node. Returns the placeholder. */
IG_PRINTF(3) ig_value *ig_builder_fail(ig_builder *b, ingot_status status, const char *format, ...);
/* Zeroed memory of the graph's; NULL, and the builder fails, when there is none. */
void *ig_builder_alloc(ig_builder *b, size_t count, size_t size);

/* Copies the sources, metadata and guards of a graph with the same pool, before any others. */
void ig_inherit(ig_builder *b, const ig_graph *from);
/* Records a node of the model, and makes it the origin. */
void ig_begin_source(ig_builder *b, const char *name, const char *op_type);
ig_origin ig_merge_origins(ig_builder *b, ig_origin first, ig_origin second);
void ig_add_output(ig_builder *b, const char *name, ig_value *value);
void ig_add_name(ig_builder *b, const char *name, ig_value *value);
void ig_add_metadata(ig_builder *b, const char *key, const char *value);
/* Dropped if certainly true, and an error now if certainly false. Types may be NULL. */
void ig_add_guard(ig_builder *b, ig_guard_kind kind, ig_dim left, ig_dim right, const char *problem,
                  const ig_type *first, const ig_type *second);

/* Appends a copy of `prototype` (inputs, programs and contents too) with the builder's origin and
 * prototype->output_count new values of the given types. It infers and simplifies nothing.
 * It keeps a constant's owner alive, and takes regions made by ig_begin_region as they are.
 * Returns the first result; the others are in its node. */
ig_value *ig_emit(ig_builder *b, const ig_node *prototype, const ig_type *types);

/* ---- Leaves ---- */

ig_value *ig_input(ig_builder *b, const char *name, const ig_type *type);
/* Keeps `owner` alive and copies nothing. */
ig_value *ig_const_in(ig_builder *b, const ig_type *type, ig_blob *owner, const void *data);
/* A zeroed constant for the caller to fill through `*data`, which is NULL on failure. */
ig_value *ig_const_new(ig_builder *b, const ig_type *type, void **data);
ig_value *ig_const_real(ig_builder *b, ingot_dtype dtype, double value);
ig_value *ig_const_integer(ig_builder *b, ingot_dtype dtype, int64_t value);
/* A constant if all of the contents are. */
ig_value *ig_dims_tensor(ig_builder *b, const ig_type *type, const ig_dim *contents);

/* ---- Moving elements ---- */

/* A view of a view is one view, and a view that changes nothing is x itself. The caller answers
 * for staying inside x. */
ig_value *ig_view_of(ig_builder *b, ig_value *x, const ig_view *view, int rank, const ig_dim *dims);
/* Result axis i is axis order[i] of x. */
ig_value *ig_transpose(ig_builder *b, ig_value *x, const int *order);
ig_value *ig_swap_last_axes(ig_builder *b, ig_value *x);
ig_value *ig_slice(ig_builder *b, ig_value *x, int axis, ig_dim start, ig_dim size, int64_t step);
/* To exactly these dimensions, by NumPy's rule. */
ig_value *ig_broadcast(ig_builder *b, ig_value *x, int rank, const ig_dim *dims);
/* Broadcasts the values, in place, to their common shape. */
void ig_broadcast_all(ig_builder *b, ig_value **values, int count);
/* Guards the element count. One that only adds or drops axes of size 1 becomes a view, and that of
 * a constant is a constant with the same data. */
ig_value *ig_reshape(ig_builder *b, ig_value *x, int rank, const ig_dim *dims);
ig_value *ig_concat(ig_builder *b, ig_value *const *values, int count, int axis);
ig_value *ig_pad_by(ig_builder *b, ig_value *x, const ig_pad *pad, const ig_dim *after);

/* ---- Arithmetic; graph/expr.h has whole programs ---- */

/* Operands broadcast. The result is a bool for a comparison, else of the last operand's dtype. */
ig_value *ig_unary(ig_builder *b, ig_scalar_op op, ig_value *x);
ig_value *ig_binary(ig_builder *b, ig_scalar_op op, ig_value *x, ig_value *y);
ig_value *ig_select(ig_builder *b, ig_value *condition, ig_value *yes, ig_value *no);
/* The model's own cast: its rounding to FP16 or BF16 survives fusion. */
ig_value *ig_cast(ig_builder *b, ig_value *x, ingot_dtype dtype);
/* A map that only stores x again, as a dtype of the same register type. */
ig_value *ig_copy(ig_builder *b, ig_value *x, ingot_dtype dtype);
/* `axes` has a bit for each. Narrow floats give an FP32 result, since sums outgrow them. */
ig_value *ig_reduce_axes(ig_builder *b, ig_reduce_kind kind, ig_value *x, unsigned axes,
                         bool keep_axes);
/* Ranks of 2 or more; leading axes broadcast. */
ig_value *ig_matmul(ig_builder *b, ig_value *x, ig_value *y);
/* `bias` may be NULL, or of any float type for a float x. Output sizes follow from both paddings; a
 * transposed convolution's output padding is a smaller, even negative, `after`. */
ig_value *ig_convolve(ig_builder *b, ig_value *x, ig_value *weights, ig_value *bias,
                      const ig_conv *conv);

/* ---- Composites ---- */

ig_value *ig_softmax(ig_builder *b, ig_value *x, unsigned axes);
ig_value *ig_norm(ig_builder *b, ig_value *x, unsigned axes, float epsilon);
/* With `ceil_mode`, a last partial window counts if it starts before the end of the input. */
ig_value *ig_pool_over(ig_builder *b, ig_value *x, const ig_pool *pool, bool ceil_mode);
ig_value *ig_resize_to(ig_builder *b, ig_value *x, const ig_resize *resize, const ig_dim *dims);

#endif
