/* QuantizeLinear and DequantizeLinear on FP32, for other lowerings. `zero` may be NULL. */
#ifndef IG_IMPORT_ONNX_OPERATORS_QUANTIZATION_H
#define IG_IMPORT_ONNX_OPERATORS_QUANTIZATION_H

#include "import/onnx/lowering.h"

/* A scale or a zero point that is a vector runs along `axis`. */
ig_value *ig_onnx_dequantize(ig_lowering *op, ig_value *x, ig_value *scale, ig_value *zero,
                             int axis);
ig_value *ig_onnx_quantize(ig_lowering *op, ig_value *x, ig_value *scale, ig_value *zero,
                           ingot_dtype dtype);

#endif
