/* The convolutions and matrix products of a network as imported: where accuracy is looked at. */
#ifndef IG_ENGINE_ACCURACY_PRODUCTS_H
#define IG_ENGINE_ACCURACY_PRODUCTS_H

#include "graph/graph.h"

typedef struct {
    const ig_node *node;
    uint32_t source;
    const char *name, *tensor; /* of the node, and of its first operand */
    int channel_axis;          /* of that operand */
    bool may_be_int8;
    bool is_last; /* its result reaches an output through no other product */
} ig_model_product;

/* Those on floats, outside branches and loops, that an output needs. NULL without memory. */
ig_model_product *ig_list_products(const ig_graph *graph, ig_arena *arena, size_t *count);
/* The first node of the model that it came from, or "". NULL without memory. */
const char *ig_origin_name(const ig_graph *graph, ig_origin origin, ig_arena *arena);
/* By id, and NULL for a value that has none. NULL without memory. */
const char **ig_value_names(const ig_graph *graph, ig_arena *arena);
/* The same for two graphs whose ig_graph.sources are. */
uint64_t ig_sources_hash(const ig_graph *graph);

#endif
