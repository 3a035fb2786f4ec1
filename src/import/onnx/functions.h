/* The functions that a model defines for itself. */
#ifndef IG_IMPORT_ONNX_FUNCTIONS_H
#define IG_IMPORT_ONNX_FUNCTIONS_H

#include "import/onnx/schema.h"

/* Replaces each call by the function's nodes, which are then named "call/node". */
ingot_status ig_onnx_inline_functions(ig_onnx_model *model, ig_arena *arena, ingot_error *error);

#endif
