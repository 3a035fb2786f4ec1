/* A model's tensors as constants, in place wherever their bytes allow it. */
#ifndef IG_IMPORT_ONNX_TENSORS_H
#define IG_IMPORT_ONNX_TENSORS_H

#include "graph/builder.h"
#include "import/onnx/external.h"

/* Fails the builder for a type that Ingot does not have. `name` is the tensor's, for the error. */
ingot_dtype ig_onnx_dtype(ig_builder *b, int64_t data_type, const char *name);
ig_value *ig_onnx_tensor_value(ig_builder *b, ig_onnx_files *files, const ig_onnx_tensor *tensor);

#endif
