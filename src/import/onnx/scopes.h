/* Lowering the nodes of a graph, which sees the names of the graphs around it. */
#ifndef IG_IMPORT_ONNX_SCOPES_H
#define IG_IMPORT_ONNX_SCOPES_H

#include "import/onnx/lowering.h"

struct ig_onnx_scope {
    const ig_onnx_scope *outer;
    const ig_onnx_graph *graph;
    ig_region *region;
    ig_value **values; /* for each of the graph's definitions */
};

/* Lowers a wired graph within op's scope, where new nodes go, and fills all its outputs unless the
 * builder fails. Its inputs beyond `count`, and those that are NULL, must have initializers. */
void ig_onnx_lower_graph(ig_lowering *op, const ig_onnx_graph *graph, ig_value *const *inputs,
                         int count, ig_value **outputs);
/* A required attribute that takes `input_count` values; NULL on failure. */
const ig_onnx_graph *ig_onnx_subgraph(ig_lowering *op, const char *name, int input_count,
                                      int output_count);

#endif
