#include "import/onnx/opsets.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_OPSET = 7 };

/* The first opset in which the operator means what it does in opset 7. An attribute that was only
 * dropped does not count, since no lowering reads it and so it is refused. */
static int unchanged_since(const char *op_type)
{
    static const struct {
        const char *name;
        int opset;
    } CHANGED[] = {{"Add", 7},     {"And", 7},          {"BatchNormalization", 7},
                   {"Cast", 6},    {"Concat", 4},       {"Div", 7},
                   {"Dropout", 7}, {"Equal", 7},        {"GRU", 7},
                   {"Gemm", 7},    {"GlobalLpPool", 2}, {"Greater", 7},
                   {"LSTM", 7},    {"Less", 7},         {"LpPool", 2},
                   {"Mul", 7},     {"Or", 7},           {"PRelu", 7},
                   {"Pad", 2},     {"Pow", 7},          {"RNN", 7},
                   {"Reshape", 5}, {"Selu", 6},         {"Split", 2},
                   {"Sub", 7},     {"Tile", 6},         {"Upsample", 7},
                   {"Xor", 7}};
    for (size_t i = 0; i < IG_COUNT(CHANGED); i++)
        if (strcmp(CHANGED[i].name, op_type) == 0) return CHANGED[i].opset;
    return 1;
}

ingot_status ig_onnx_assign_opsets(ig_onnx_node *const *nodes, size_t count, int64_t opset,
                                   ingot_error *error)
{
    if (opset <= 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the ONNX model is truncated or damaged: its opset_import lacks the default "
                       "domain; download or export it again");
    for (size_t i = 0; i < count; i++) {
        ig_onnx_node *node = nodes[i];
        if (node->opset == 0) node->opset = opset;
        if (node->opset >= FIRST_OPSET) continue;
        int since = unchanged_since(node->op_type);
        if (node->opset < since)
            return IG_FAIL(error, INGOT_UNSUPPORTED,
                           "node '%s' (%s) is of opset %" PRId64 ", and Ingot reads that operator "
                           "from opset %d on; export the model again, or upgrade it with "
                           "onnx.version_converter",
                           node->name, node->op_type, node->opset, since);
        node->opset = FIRST_OPSET;
    }
    return INGOT_OK;
}
