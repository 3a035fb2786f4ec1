#ifndef IG_GRAPH_VERIFY_H
#define IG_GRAPH_VERIFY_H

#include "graph/graph.h"

/* Checks every rule of graph.h and scalar.h that does not depend on the symbols' values. Fails with
 * INGOT_INTERNAL. */
ingot_status ig_verify(const ig_graph *graph, ingot_error *error);

#endif
