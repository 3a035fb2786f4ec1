/* Tensors in files: NumPy's .npy, ONNX's TensorProto, and raw bytes. */
#ifndef CLI_TENSOR_FILE_H
#define CLI_TENSOR_FILE_H

#include "tensor.h"

#include <stdio.h>

typedef struct {
    const unsigned char *data;
    size_t size;
} cli_bytes;

/* Raw bytes get the expected type and shape, of which one dimension may be dynamic. The other
 * formats bring their own. With all these readers, free out->data whatever the outcome. */
ingot_status cli_tensor_read(const char *path, const ingot_tensor_info *expected, cli_tensor *out,
                             ingot_error *error);

/* In any capitals. */
bool cli_has_extension(const char *path, const char *extension);
bool cli_is_npy(cli_bytes file);
ingot_status cli_npy_parse(cli_bytes file, cli_tensor *out, ingot_error *error);
/* Not for bfloat16. A failure shows in ferror. */
void cli_npy_write(FILE *file, const cli_tensor *tensor);

ingot_status cli_tensor_proto_parse(cli_bytes file, cli_tensor *out, ingot_error *error);

#endif
