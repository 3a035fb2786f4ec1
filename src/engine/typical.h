#ifndef IG_ENGINE_TYPICAL_H
#define IG_ENGINE_TYPICAL_H

#include "graph/graph.h"

/* Values of all dimensions at a guess of how the model is used: a batch of 1, and other dynamic
 * sizes as near to 256 as its guards allow. NULL when memory runs out. */
int64_t *ig_typical_dim_values(const ig_graph *graph, ig_arena *arena);

#endif
