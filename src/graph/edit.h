/* Changing a graph in place, so that its values keep their addresses.
 *
 * An edited graph may have input nodes that are no longer among its inputs, and nodes whose
 * `varies` or whose views are out of date. ig_prune makes a sound graph of it. */
#ifndef IG_GRAPH_EDIT_H
#define IG_GRAPH_EDIT_H

#include "graph/builder.h"

/* Puts `value`, which must not use the symbol, in its place everywhere. */
void ig_substitute(ig_builder *b, ig_dim symbol, ig_dim value);
/* Gives `replacement`, of the same type, to x's readers, outputs and names; except to the nodes
 * that it is made from. */
void ig_redirect(ig_builder *b, ig_value *x, ig_value *replacement);
/* A copy without the nodes that no output needs. Fails if one needs an input that is gone. */
ingot_status ig_prune(const ig_graph *graph, ig_graph **out, ingot_error *error);

/* ---- What some values are made from ---- */

typedef struct {
    const ig_graph *graph;
    ig_arena arena;
    bool *values, *dims; /* by id, and by handle */
    bool *nodes;         /* of the body */
} ig_needs;

/* Marks the roots, and each value, dimension and node that they need. False when memory runs out.
 * The caller frees the arena whatever the result. */
bool ig_find_needs(const ig_graph *graph, const ig_named *roots, int count, ig_needs *needs);

/* Calls `visit` with each dimension of the node, its results and its regions. Only where it returns
 * another is that stored. */
typedef ig_dim (*ig_dim_visitor)(void *user, ig_dim dim);
void ig_visit_dims(const ig_dims *pool, ig_node *node, ig_dim_visitor visit, void *user);

#endif
