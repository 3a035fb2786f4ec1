/* Telling a file's format from its content. */
#ifndef IG_IMPORT_SNIFF_H
#define IG_IMPORT_SNIFF_H

#include "base/error.h"

/* Succeeds if the bytes start as an ONNX model does. Else says what they are, and what to do. */
ingot_status ig_sniff(const uint8_t *bytes, size_t size, ingot_error *error);
/* Such as "an ONNX model" or "a TensorRT plan"; NULL if the bytes are in no known format. */
const char *ig_sniff_format(const uint8_t *bytes, size_t size);

#endif
