/* Activations as formulas, for their operators and for the gates of recurrent layers. */
#ifndef IG_IMPORT_ONNX_OPERATORS_ACTIVATIONS_H
#define IG_IMPORT_ONNX_OPERATORS_ACTIVATIONS_H

#include "graph/expr.h"

typedef struct {
    const char *name;
    ig_reg (*formula)(ig_expr *e, ig_reg x, const float *factors);
    bool suits_gates;
    const char *attributes[2]; /* that set the factors; NULL for one that is fixed or unused */
    float factors[2];
} ig_onnx_activation;

/* With its default factors; NULL if there is none. Case does not matter. */
const ig_onnx_activation *ig_onnx_activation_named(const char *name);

#endif
