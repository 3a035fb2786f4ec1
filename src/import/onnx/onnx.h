/* ONNX models, of opset 7 and later. */
#ifndef IG_IMPORT_ONNX_ONNX_H
#define IG_IMPORT_ONNX_ONNX_H

#include "graph/graph.h"

/* External data is looked for beside `path`, which is NULL for bytes from memory. */
ingot_status ig_import_onnx(ig_blob *file, const char *path, ig_graph **out, ingot_error *error);

#endif
