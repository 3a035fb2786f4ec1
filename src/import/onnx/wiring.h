/* How a model's nodes connect: who defines each name, and an order that the nodes can run in. */
#ifndef IG_IMPORT_ONNX_WIRING_H
#define IG_IMPORT_ONNX_WIRING_H

#include "graph/graph.h"
#include "import/onnx/names.h"
#include "import/onnx/schema.h"

/* A graph input has neither an initializer nor a node. */
typedef struct {
    const ig_onnx_tensor *initializer;
    const ig_onnx_node *node;
    bool wanted;     /* by a node, or as an output */
    ig_value *value; /* for the importer to fill */
} ig_onnx_definition;

typedef struct {
    ig_names names;
    ig_onnx_definition *definitions;
    const ig_onnx_node **order; /* the file's own, as far as that is valid */
} ig_onnx_wiring;

/* Refuses names that are defined twice or never, and cycles. */
ingot_status ig_onnx_wire(const ig_onnx_model *model, ig_arena *arena, ig_onnx_wiring *wiring,
                          ingot_error *error);
/* NULL for "" and for a name that nothing defines. */
ig_onnx_definition *ig_onnx_definition_of(const ig_onnx_wiring *wiring, const char *name);

#endif
