/* How a graph's nodes connect: who defines each name, and an order that the nodes can run in. */
#ifndef IG_IMPORT_ONNX_WIRING_H
#define IG_IMPORT_ONNX_WIRING_H

#include "import/onnx/names.h"
#include "import/onnx/schema.h"

/* A graph input has neither an initializer nor a node. */
typedef struct {
    const ig_onnx_tensor *initializer;
    const ig_onnx_node *node;
    bool wanted;                /* by a node, or as an output */
    const ig_onnx_node *reader; /* the last node of its own graph that takes it, or NULL */
} ig_onnx_definition;

typedef struct ig_onnx_wiring {
    ig_names names;
    ig_onnx_definition *definitions; /* numbered as the names */
    const ig_onnx_node **order;      /* the file's own, as far as that is valid */
} ig_onnx_wiring;

/* Wires the graph and those within it. Refuses names that are defined twice in one graph or never,
 * and cycles. */
ingot_status ig_onnx_wire(ig_onnx_graph *graph, ig_arena *arena, ingot_error *error);
/* NULL for "" and for a name that this graph does not define itself. */
ig_onnx_definition *ig_onnx_definition_of(const ig_onnx_graph *graph, const char *name);

#endif
