#ifndef IG_ENGINE_REFIT_WEIGHTS_H
#define IG_ENGINE_REFIT_WEIGHTS_H

#include "graph/graph.h"
#include "ingot/weights.h"

/* Gives the named constants of a graph as imported these values, in place. Fails on any weight that
 * would not take effect. */
ingot_status ig_swap_weights(ig_graph *graph, const ingot_weights *weights, ingot_error *error);

#endif
