/* Which version of its operator each node means. */
#ifndef IG_IMPORT_ONNX_OPSETS_H
#define IG_IMPORT_ONNX_OPSETS_H

#include "import/onnx/schema.h"

/* Gives the model's opset to the nodes that have none from a function. Refuses an opset below 7,
 * unless each operator meant the same in it. */
ingot_status ig_onnx_assign_opsets(ig_onnx_node *const *nodes, size_t count, int64_t opset,
                                   ingot_error *error);

#endif
