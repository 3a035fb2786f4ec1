/* The IR as text, for tests, messages and debugging. */
#ifndef IG_GRAPH_DUMP_H
#define IG_GRAPH_DUMP_H

#include "graph/graph.h"

void ig_dump_graph(const ig_graph *graph, ig_text *out);
/* All that a kernel can depend on, and no id, name, buffer or weight: the op, attributes and
 * programs, and each input's and output's type, strides and offset. */
void ig_dump_signature(const ig_graph *graph, const ig_node *node, ig_text *out);
/* Such as "[batch, 3, 224, 224]". */
void ig_dump_shape(const ig_dims *pool, const ig_type *type, ig_text *out);
/* Such as "node 'conv1' (Conv)": the first source. */
void ig_dump_origin(const ig_graph *graph, ig_origin origin, ig_text *out);

#endif
