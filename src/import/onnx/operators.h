/* The operators of ONNX's default domain that Ingot has. */
#ifndef IG_IMPORT_ONNX_OPERATORS_H
#define IG_IMPORT_ONNX_OPERATORS_H

#include "import/onnx/lowering.h"

#include <limits.h>

/* What an operator takes as its first input. */
typedef enum {
    IG_TAKES_ANY,
    IG_TAKES_NUMBER,
    IG_TAKES_FLOAT,
    IG_TAKES_INTEGER,
    IG_TAKES_BOOL,
    IG_TAKES_BUNDLES /* any input may also be a sequence or an optional */
} ig_onnx_takes;

/* As the most inputs: any number, with none left out. */
#define IG_VARIADIC INT_MAX
/* Likewise, but some may be left out. */
#define IG_ANY_NUMBER (INT_MAX - 1)

typedef struct {
    const char *name;
    ig_value *(*lower)(ig_lowering *op);
    int required_inputs, most_inputs;
    ig_onnx_takes takes;
    int variant; /* tells apart the operators that share a lowering */
} ig_onnx_operator;

/* Each family's file has its rows, which end with a NULL name. */
#define IG_ONNX_FAMILIES(X)                                                                        \
    X(activations)                                                                                 \
    X(arithmetic)                                                                                  \
    X(attention)                                                                                   \
    X(bitcast)                                                                                     \
    X(columns)                                                                                     \
    X(control)                                                                                     \
    X(cumulative)                                                                                  \
    X(determinant)                                                                                 \
    X(einsum)                                                                                      \
    X(fourier)                                                                                     \
    X(generators)                                                                                  \
    X(indexing)                                                                                    \
    X(losses)                                                                                      \
    X(normalizations)                                                                              \
    X(patterns)                                                                                    \
    X(picking)                                                                                     \
    X(products)                                                                                    \
    X(quantization)                                                                                \
    X(random)                                                                                      \
    X(recurrent)                                                                                   \
    X(reductions)                                                                                  \
    X(reshape)                                                                                     \
    X(reshaping)                                                                                   \
    X(resizing)                                                                                    \
    X(rois)                                                                                        \
    X(sampling)                                                                                    \
    X(sequences)                                                                                   \
    X(scattering)                                                                                  \
    X(selecting)                                                                                   \
    X(sorting)                                                                                     \
    X(stateful)                                                                                    \
    X(trigonometry)                                                                                \
    X(windows)

#define X(family) extern const ig_onnx_operator ig_onnx_##family[];
IG_ONNX_FAMILIES(X)
#undef X

/* NULL if no plugin has it: none of TensorRT's, which are built in, none of the user's, or none of
 * ONNX Runtime's quantized operators. */
const ig_onnx_operator *ig_onnx_tensorrt_operator(const char *name);
const ig_onnx_operator *ig_onnx_custom_operator(const ig_onnx_node *node);
const ig_onnx_operator *ig_onnx_microsoft_operator(const ig_onnx_node *node);
/* NULL if it is not supported. */
const ig_onnx_operator *ig_onnx_operator_of(const ig_onnx_node *node);
/* One error that lists every unsupported operator, with its nodes. */
ingot_status ig_onnx_check_operators(ig_onnx_node *const *nodes, size_t node_count,
                                     ig_arena *scratch, ingot_error *error);
/* Checks the node's inputs, lowers it, and fills each wanted output. */
void ig_onnx_lower(ig_lowering *op);

#endif
