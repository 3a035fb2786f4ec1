/* Giving a graph's symbols their values. Errors name the input, the node and the shapes. */
#ifndef IG_GRAPH_SHAPES_H
#define IG_GRAPH_SHAPES_H

#include "graph/graph.h"

/* Checks one input's rank, fixed sizes and ranges. INGOT_DYNAMIC is refused. */
ingot_status ig_check_input_shape(const ig_graph *graph, int input, const ingot_shape *shape,
                                  ingot_error *error);
/* From a shape for each input, fills `dim_values` (ig_dims_count entries) and checks the guards and
 * that no tensor's size is negative or overflows, up to the first control node. */
ingot_status ig_bind_shapes(const ig_graph *graph, const ingot_shape *shapes, int64_t *dim_values,
                            ingot_error *error);
/* A copy, with a pool of its own, in which these input sizes are constants. `shapes` has a pointer
 * for each input; a NULL pointer, NULL `shapes` or an INGOT_DYNAMIC entry fixes nothing. Guards
 * that are now decided vanish or fail. `graph` is only read, so threads may share it. It must not
 * be placed. Control nodes that are now decided vanish. */
ingot_status ig_specialize(const ig_graph *graph, const ingot_shape *const *shapes, ig_graph **out,
                           ingot_error *error);
/* The same, where each size lies between two. */
ingot_status ig_narrow(const ig_graph *graph, const ingot_shape *const *least,
                       const ingot_shape *const *most, ig_graph **out, ingot_error *error);

#endif
