/* Giving symbols their values one by one, for those who specialize or run a graph. */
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

/* ---- During a run, after ig_bind_shapes ---- */

/* Gives a local symbol a value, clamped to its range, and checks the guards that waited for it. */
ingot_status ig_define_symbol(const ig_graph *graph, ig_dim symbol, int64_t value,
                              int64_t *dim_values, ingot_error *error);
/* The same for each symbol that an if or a loop defines in one of its arguments or results. */
ingot_status ig_define_sizes(const ig_graph *graph, const ig_node *node, const ig_value *value,
                             const int64_t *sizes, int64_t *dim_values, ingot_error *error);
/* Once all of them are defined: that the value's type now gives the sizes that it has. */
ingot_status ig_check_defined_sizes(const ig_graph *graph, const ig_node *node,
                                    const ig_value *value, const int64_t *sizes,
                                    const int64_t *dim_values, ingot_error *error);
/* That none of the nodes' sizes is negative or overflows, and that each can run at them. */
ingot_status ig_check_node_sizes(const ig_graph *graph, ig_node *const *nodes, int count,
                                 const int64_t *dim_values, ingot_error *error);
/* That one value's shape is neither negative nor too large. */
ingot_status ig_check_value_size(const ig_graph *graph, const ig_value *value,
                                 const int64_t *dim_values, ingot_error *error);
/* Fails unless a loop's value to stack has the shape that it had on the first trip. */
ingot_status ig_check_stacked(const ig_graph *graph, const ig_node *loop, const ingot_shape *first,
                              const ingot_shape *now, ingot_error *error);
/* The shape of a loop's stack. `layer` is not read if there were no trips. */
ingot_shape ig_stack_shape(const ig_graph *graph, const ig_node *loop, const ig_value *stack,
                           int64_t trips, const ingot_shape *layer, const int64_t *dim_values);
ingot_shape ig_shape_at(const ig_type *type, const int64_t *dim_values);

#endif
