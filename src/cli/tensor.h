/* Tensors in host memory. Like Ingot itself, this takes the host to be little-endian. */
#ifndef CLI_TENSOR_H
#define CLI_TENSOR_H

#include "ingot/ingot.h"

typedef struct {
    ingot_dtype dtype;
    ingot_shape shape;
    size_t count, bytes;
    void *data; /* from malloc; never NULL once allocated, even with no elements */
} cli_tensor;

/* NumPy's letter: 'f', 'i', 'u' or 'b'. */
char cli_dtype_kind(ingot_dtype dtype);
/* Sets `count` and `bytes` from the type and the shape. */
ingot_status cli_tensor_measure(cli_tensor *tensor, ingot_error *error);
/* Measures too. */
ingot_status cli_tensor_allocate(cli_tensor *tensor, ingot_error *error);

/* An element's bits: for a signed integer with its sign extended. */
uint64_t cli_tensor_bits(const cli_tensor *tensor, size_t index);
void cli_tensor_set_bits(cli_tensor *tensor, size_t index, uint64_t bits);
double cli_tensor_value(const cli_tensor *tensor, size_t index);

/* Between float32 and bfloat16, which NumPy lacks. */
void cli_tensor_round_to_bfloat16(cli_tensor *tensor);
ingot_status cli_tensor_widen_bfloat16(cli_tensor *tensor, ingot_error *error);
/* From floats to int8, in steps of `scale`. False where there is a NaN. */
bool cli_tensor_quantize(cli_tensor *tensor, float scale);

/* Floats in [0, 1) and any bytes, as pictures have; other integers 0 or 1, as they may be indices.
 */
void cli_tensor_randomize(cli_tensor *tensor, uint64_t seed);

#endif
