/* Axes, and lengths of lists such as shapes, that only a run knows. */
#ifndef IG_IMPORT_ONNX_CHOICES_H
#define IG_IMPORT_ONNX_CHOICES_H

#include "import/onnx/lowering.h"

/* Lowers the node once for each choice, under branches. False if it has no such operand. */
bool ig_onnx_lower_each_choice(ig_lowering *op);

#endif
