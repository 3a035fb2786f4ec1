#include "import/tensorflow/lowering.h"

#include "import/onnx/bundles.h"
#include "import/onnx/operators.h"

#include <string.h>

enum { OPSET = 18, MAX_RESULTS = 1 << 16 };

const ig_tf_operator *ig_tf_operator_of(const ig_tf_node *node)
{
    static const ig_tf_operator *const FAMILIES[] = {
        ig_tf_leaves, ig_tf_arithmetic, ig_tf_moves, ig_tf_slicing, ig_tf_windows, ig_tf_resizing};
    for (size_t i = 0; i < IG_COUNT(FAMILIES); i++)
        for (const ig_tf_operator *row = FAMILIES[i]; row->name; row++)
            if (ig_tf_is(node, row->name)) return row;
    return NULL;
}

ig_value **ig_tf_results(ig_tf_lowering *op, int64_t count)
{
    if (count < 1 || count > MAX_RESULTS)
        IG_INVALID(op, "the number of its outputs is not from 1 to %d", MAX_RESULTS);
    if (!ig_builder_ok(op->b)) return NULL;
    op->node->values = ig_onnx_alloc(op->onnx, (size_t)count, sizeof *op->node->values);
    op->node->value_count = op->node->values ? (int)count : 0;
    return op->node->values;
}

ig_value *ig_tf_value(ig_tf_edge edge)
{
    bool has_it = edge.node->state == IG_TF_LOWERED && edge.index < edge.node->value_count;
    return has_it ? edge.node->values[edge.index] : NULL;
}

ig_value *ig_tf_as_onnx(ig_tf_lowering *op, const char *type, ig_value *const *inputs,
                        const ig_onnx_attribute *attribute)
{
    int count = 0;
    while (inputs[count]) count++;
    ig_onnx_attribute own = attribute ? *attribute : (ig_onnx_attribute){0};
    ig_onnx_node node = {.name = op->node->name,
                         .op_type = type,
                         .domain = "",
                         .outputs = &op->node->name,
                         .attributes = &own,
                         .input_count = count,
                         .output_count = 1,
                         .attribute_count = attribute != NULL,
                         .opset = OPSET};
    ig_value *result = NULL;
    ig_lowering onnx = *op->onnx;
    onnx.node = &node;
    onnx.opset = OPSET;
    onnx.outputs = &result;
    onnx.wanted = &(bool){true};
    onnx.inputs = ig_onnx_alloc(&onnx, (size_t)count + IG_ONNX_MAX_INPUTS, sizeof *inputs);
    if (!ig_builder_ok(op->b)) return &op->b->placeholder;
    memcpy(onnx.inputs, inputs, (size_t)count * sizeof *inputs);
    ig_onnx_lower(&onnx);
    if (result && ig_onnx_kind_of(result) != IG_ONNX_ONE_TENSOR)
        IG_REFUSE(op, "the rank of its result depends on the data");
    return result && ig_builder_ok(op->b) ? result : &op->b->placeholder;
}

ig_value *ig_tf_lower_alias(ig_tf_lowering *op)
{
    return ig_tf_as_onnx(op, op->alias, op->inputs, NULL);
}

ig_value *ig_tf_vector(ig_tf_lowering *op, const ig_dim *items, int count)
{
    return ig_dims_tensor(op->b, &(ig_type){INGOT_INT64, 1, {ig_dim_const(op->b->dims, count)}},
                          items);
}

const ig_dim *ig_tf_sizes(ig_tf_lowering *op, ig_value *x, const char *name, int count)
{
    if (!ig_builder_ok(op->b)) return NULL;
    ig_onnx_list list = ig_onnx_integers(op->onnx, name, x);
    if (list.count != count)
        IG_INVALID(op, "'%s' has %d entries, and needs %d", name, list.count, count);
    return ig_builder_ok(op->b) ? list.items : NULL;
}

int ig_tf_axis(ig_tf_lowering *op, ig_value *x, int rank)
{
    const ig_dim *axis = ig_tf_sizes(op, x, "axis", 1);
    return axis ? ig_onnx_axis(op->onnx, ig_onnx_fixed(op->onnx, *axis, "the axis"), rank) : 0;
}

bool ig_tf_has_channels_last(ig_tf_lowering *op)
{
    const char *format = ig_tf_string(op, op->node, "data_format", "NHWC");
    if (strcmp(format, "NHWC") == 0 || strcmp(format, "NDHWC") == 0) return true;
    if (strcmp(format, "NCHW") != 0 && strcmp(format, "NCDHW") != 0)
        IG_REFUSE(op, "the data format '%s' is not supported", format);
    return false;
}

ig_value *ig_tf_channels_second(ig_builder *b, ig_value *x)
{
    int order[INGOT_MAX_RANK] = {0, x->type.rank - 1};
    for (int axis = 2; axis < x->type.rank; axis++) order[axis] = axis - 1;
    return ig_transpose(b, x, order);
}

ig_value *ig_tf_channels_last(ig_builder *b, ig_value *x)
{
    int order[INGOT_MAX_RANK] = {0};
    for (int axis = 1; axis < x->type.rank; axis++)
        order[axis] = axis == x->type.rank - 1 ? 1 : axis + 1;
    return ig_transpose(b, x, order);
}
