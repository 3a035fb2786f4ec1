/* Nodes whose operators come from the user's plugins. */
#include "graph/attributes.h"
#include "graph/plugin.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

#include <string.h>

/* A copy, since the file's own bytes may lie at any alignment. */
static ingot_attribute tensor_attribute(ig_lowering *op, const ig_onnx_attribute *from)
{
    const ig_value *x = ig_onnx_constant(op, ig_onnx_tensor_value(op->b, op->files, from->tensor));
    ingot_attribute to = {.name = from->name};
    size_t bytes;
    if (!x || !ig_static_bytes(op->b->dims, &x->type, &bytes)) {
        IG_REFUSE(op, "attribute '%s' is too large for a plugin; make it an input", from->name);
        return to;
    }
    to.dtype = x->type.dtype;
    ig_static_shape(op->b->dims, &x->type, &to.shape);
    void *copy = ig_onnx_alloc(op, bytes, 1);
    if (copy && bytes) to.data = memcpy(copy, x->node->constant.data, bytes);
    return to;
}

static ingot_attribute attribute_of(ig_lowering *op, const ig_onnx_attribute *from)
{
    const char *name = from->name;
    ig_onnx_ignore(op, name);
    switch (from->type) {
    case IG_ONNX_INT: return (ingot_attribute){name, INGOT_INT64, {0}, &from->integer};
    case IG_ONNX_FLOAT: return (ingot_attribute){name, INGOT_FLOAT32, {0}, &from->real};
    case IG_ONNX_INTS:
        return (ingot_attribute){name, INGOT_INT64, {1, {from->integer_count}}, from->integers};
    case IG_ONNX_FLOATS:
        return (ingot_attribute){name, INGOT_FLOAT32, {1, {from->real_count}}, from->reals};
    case IG_ONNX_STRING:
        return (ingot_attribute){
            name, INGOT_UINT8, {1, {(int64_t)strlen(from->string)}}, from->string};
    default:
        if (from->type == IG_ONNX_TENSOR && from->tensor) return tensor_attribute(op, from);
        IG_REFUSE(op, "attribute '%s' is of a kind that a plugin cannot take", name);
        return (ingot_attribute){.name = name};
    }
}

static ig_value *lower_custom(ig_lowering *op)
{
    const ig_onnx_node *node = op->node;
    ig_plugin_use use = {.custom = ig_plugin_find(node->domain, node->op_type),
                         .inputs = op->inputs,
                         .input_count = (size_t)node->input_count,
                         .attribute_count = (size_t)node->attribute_count,
                         .output_count = (size_t)node->output_count};
    while (use.input_count && !op->inputs[use.input_count - 1]) use.input_count--;
    for (size_t i = 0; i < use.input_count; i++)
        if (!op->inputs[i])
            IG_REFUSE(op, "input %zu is left out, as only a plugin's last ones may be", i);
    ingot_attribute *attributes = ig_onnx_alloc(op, use.attribute_count, sizeof *attributes);
    for (size_t i = 0; attributes && i < use.attribute_count; i++)
        attributes[i] = attribute_of(op, &node->attributes[i]);
    use.attributes = attributes;
    ig_value *first = ig_plugin_node(op->b, &use);
    for (int i = 1; i < node->output_count && ig_builder_ok(op->b); i++)
        op->outputs[i] = first->node->outputs[i];
    return first;
}

const ig_onnx_operator *ig_onnx_custom_operator(const ig_onnx_node *node)
{
    static const ig_onnx_operator row = {"", lower_custom, 0, IG_ANY_NUMBER, IG_TAKES_ANY, 0};
    return ig_plugin_find(node->domain, node->op_type) ? &row : NULL;
}
