/* The parts of the verifier. */
#ifndef IG_GRAPH_VERIFY_NODE_H
#define IG_GRAPH_VERIFY_NODE_H

#include "graph/graph.h"

/* In a function that returns what is wrong, or NULL. */
#define IG_REQUIRE(condition, problem)                                                             \
    do {                                                                                           \
        if (!(condition)) return problem;                                                          \
    } while (0)
#define IG_PASS_ON(call)                                                                           \
    do {                                                                                           \
        const char *problem_ = (call);                                                             \
        if (problem_) return problem_;                                                             \
    } while (0)

/* What is wrong with a node whose values and regions are sound in themselves, or NULL. */
const char *ig_node_problem(const ig_dims *pool, ig_node *node);
/* The same for a verified node at these sizes, which are neither negative nor too large. */
const char *ig_sizes_problem(const ig_graph *graph, const ig_node *node, const int64_t *dim_values);
/* For a graph that is sound in all else. False when memory runs out. */
bool ig_find_symbols_problem(const ig_graph *graph, const char **problem);

#endif
