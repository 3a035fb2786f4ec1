/* The reference evaluator: plain loops, sums in FP64, and no regard for places. It is the meaning
 * of the IR, the oracle of the tests, and what folds constants. */
#ifndef IG_GRAPH_EVALUATE_H
#define IG_GRAPH_EVALUATE_H

#include "graph/builder.h"
#include "graph/tensor.h"

/* One node without regions, on host tensors of any strides that the caller provides.
 * `dim_values` is from ig_dims_evaluate. */
ingot_status ig_evaluate_node(const ig_node *node, const int64_t *dim_values,
                              const ig_tensor *inputs, const ig_tensor *outputs,
                              ingot_error *error);
/* Checks the shapes and guards. The outputs are dense, and live in `arena`. */
ingot_status ig_evaluate_graph(const ig_graph *graph, const ig_tensor *inputs, ig_tensor *outputs,
                               ig_arena *arena, ingot_error *error);
/* The elements or multiply-adds in evaluating a node whose shapes are fixed. */
double ig_folding_steps(const ig_dims *pool, const ig_node *node);
/* x as a const node of the builder's graph, or NULL if it varies or the builder has failed. It
 * takes time in proportion to x's ancestors, not to the graph or its pool. */
ig_value *ig_fold(ig_builder *b, ig_value *x);

#endif
