/* Any operator of ONNX's as a layer, through the importer's own lowering. */
#include "engine/layer.h"

#include "base/sizes.h"
#include "import/onnx/bundles.h"
#include "import/onnx/operators.h"

#include <string.h>

enum { FIRST_OPSET = 7, MAX_ITEMS = 1 << 24 };

static const char **strings_of(ig_lowering *op, const ingot_attribute *given, int count)
{
    const char **strings = ig_onnx_alloc(op, (size_t)count, sizeof *strings);
    size_t room = (size_t)given->shape.dims[given->shape.rank - 1];
    for (int i = 0; strings && i < count; i++) {
        char *copy = ig_onnx_alloc(op, room + 1, 1);
        if (copy && room) memcpy(copy, (const char *)given->data + i * room, room);
        strings[i] = copy;
    }
    return strings;
}

static bool is_valid(const ingot_attribute *given)
{
    int least = given->dtype == INGOT_UINT8, rank = given->shape.rank;
    int64_t count;
    return given->name && (least || given->dtype == INGOT_INT64 || given->dtype == INGOT_FLOAT32) &&
           (rank == least || rank == least + 1) &&
           ig_checked_product(given->shape.dims, rank, &count) && count <= MAX_ITEMS &&
           (rank == 0 || given->shape.dims[0] <= MAX_ITEMS) && (given->data || count == 0);
}

static ig_onnx_attribute attribute_of(ig_lowering *op, const ingot_attribute *given)
{
    ig_onnx_attribute made = {.name = given->name, .reference = "", .string = ""};
    if (!is_valid(given)) {
        IG_INVALID(op, "attribute '%s' must be an int64, a float32, a string or a list of those",
                   given->name ? given->name : "");
        return made;
    }
    bool is_list = given->shape.rank > (given->dtype == INGOT_UINT8);
    int count = is_list ? (int)given->shape.dims[0] : 1;
    if (given->dtype == INGOT_INT64) {
        made.type = is_list ? IG_ONNX_INTS : IG_ONNX_INT;
        made.integers = given->data;
        made.integer_count = count;
        if (!is_list) made.integer = made.integers[0];
    } else if (given->dtype == INGOT_FLOAT32) {
        made.type = is_list ? IG_ONNX_FLOATS : IG_ONNX_FLOAT;
        made.reals = given->data;
        made.real_count = count;
        if (!is_list) made.real = made.reals[0];
    } else {
        made.type = is_list ? IG_ONNX_STRINGS : IG_ONNX_STRING;
        made.strings = strings_of(op, given, count);
        made.string_count = count;
        if (!is_list && made.strings) made.string = made.strings[0];
    }
    return made;
}

static void lower(ig_lowering *op, ig_onnx_node *node, ingot_tensor *const *inputs,
                  const ingot_attribute *attributes)
{
    node->inputs = ig_onnx_alloc(op, node->input_count, sizeof *node->inputs);
    node->outputs = ig_onnx_alloc(op, node->output_count, sizeof *node->outputs);
    node->attributes = ig_onnx_alloc(op, node->attribute_count, sizeof *node->attributes);
    op->inputs = ig_onnx_alloc(op, node->input_count + IG_ONNX_MAX_INPUTS, sizeof *op->inputs);
    op->outputs = ig_onnx_alloc(op, node->output_count, sizeof *op->outputs);
    bool *wanted = ig_onnx_alloc(op, node->output_count, sizeof *wanted);
    if (!ig_builder_ok(op->b)) return;
    for (int i = 0; i < node->input_count; i++) {
        op->inputs[i] = ig_value_of(inputs[i]);
        node->inputs[i] = inputs[i] ? "input" : "";
    }
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] = node->name;
        wanted[i] = true;
    }
    op->wanted = wanted;
    for (int i = 0; i < node->attribute_count; i++)
        node->attributes[i] = attribute_of(op, &attributes[i]);
    if (ig_builder_ok(op->b)) ig_onnx_lower(op);
    for (int i = 0; i < node->output_count && ig_builder_ok(op->b); i++)
        ig_onnx_check_kind(op, op->outputs[i], IG_ONNX_ONE_TENSOR, "a result");
}

void ingot_add_operator(ingot_network *network, const char *op_type, int opset,
                        ingot_tensor *const *inputs, size_t input_count,
                        const ingot_attribute *attributes, size_t attribute_count,
                        ingot_tensor **outputs, size_t output_count)
{
    for (size_t i = 0; outputs && i < output_count; i++) outputs[i] = NULL;
    ig_builder *b = IG_BEGIN_LAYER(network, op_type ? op_type : "operator", op_type, outputs);
    if (!b || !outputs) return;
    if (input_count > MAX_ITEMS || attribute_count > MAX_ITEMS || output_count > MAX_ITEMS ||
        (input_count && !inputs) || (attribute_count && !attributes) || opset < FIRST_OPSET) {
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s",
                        opset < FIRST_OPSET ? "the opset must be 7 or later"
                                            : "a list is NULL or too long");
        return;
    }
    ig_onnx_node node = {.name = b->graph->sources[b->graph->source_count - 1].name,
                         .op_type = op_type,
                         .domain = "",
                         .overload = "",
                         .input_count = (int)input_count,
                         .output_count = (int)output_count,
                         .attribute_count = (int)attribute_count};
    if (!ig_onnx_operator_of(&node)) {
        ig_builder_fail(b, INGOT_UNSUPPORTED, "Ingot has no such operator");
        return;
    }
    ig_arena scratch = {0};
    ig_lowering lowering = {.b = b,
                            .scratch = &scratch,
                            .contents = &(ig_contents){.b = b, .arena = &scratch},
                            .files = &(ig_onnx_files){0},
                            .effort = &(ig_onnx_effort){.steps_left = MAX_ITEMS},
                            .opset = opset,
                            .node = &node};
    lower(&lowering, &node, inputs, attributes);
    /* There is no file to blame. */
    if (b->error.status == INGOT_INVALID_FILE) b->error.status = INGOT_INVALID_ARGUMENT;
    for (size_t i = 0; ig_builder_ok(b) && i < output_count; i++)
        outputs[i] = ig_end_layer(b, lowering.outputs[i]);
    ig_arena_free(&scratch);
}
