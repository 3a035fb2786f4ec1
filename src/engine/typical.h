#ifndef IG_ENGINE_TYPICAL_H
#define IG_ENGINE_TYPICAL_H

#include "graph/graph.h"

/* Values of all dimensions as the model is likely to be used. `known` may be NULL, or has a shape
 * or NULL for each input. The rest is a guess: a batch of 1, and other sizes as near to 256 as the
 * guards allow. NULL when memory runs out. */
int64_t *ig_typical_dim_values(const ig_graph *graph, const ingot_shape *const *known,
                               ig_arena *arena);

#endif
