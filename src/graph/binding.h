/* What binding shapes and specializing share: giving the inputs' symbols their values. */
#ifndef IG_GRAPH_BINDING_H
#define IG_GRAPH_BINDING_H

#include "graph/graph.h"

#define IG_UNBOUND IG_DIM_OVERFLOW

/* Marks each symbol's entry of `dim_values` as IG_UNBOUND. */
void ig_unbind_symbols(const ig_dims *pool, int64_t *dim_values);
/* Checks one input's shape and binds its symbols; go through the inputs in order.
 * With `partial`, INGOT_DYNAMIC entries bind nothing. */
ingot_status ig_bind_input(const ig_graph *graph, int input, const ingot_shape *shape, bool partial,
                           int64_t *dim_values, ingot_error *error);
/* Adds to the message which input sizes, among those bound, the dimensions depend on. */
void ig_blame_inputs(ingot_error *error, const ig_graph *graph, const ig_dim *dims, int count,
                     const int64_t *dim_values);

#endif
