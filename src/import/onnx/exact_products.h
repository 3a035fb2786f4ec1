/* Products of whole numbers from -255 to 255, which come as FP32, with exact sums in INT32. */
#ifndef IG_IMPORT_ONNX_EXACT_PRODUCTS_H
#define IG_IMPORT_ONNX_EXACT_PRODUCTS_H

#include "import/onnx/lowering.h"

/* As ig_onnx_convolve and ig_onnx_matmul. */
ig_value *ig_onnx_exact_conv(ig_lowering *op, ig_value *x, ig_value *weights);
ig_value *ig_onnx_exact_matmul(ig_lowering *op, ig_value *x, ig_value *y);

#endif
