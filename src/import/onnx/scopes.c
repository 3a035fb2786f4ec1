#include "import/onnx/scopes.h"

#include "import/onnx/bundles.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wiring.h"

/* Making room for this many names costs about as much as lowering a node. */
enum { NAMES_PER_STEP = 64 };

static void bind(ig_lowering *op, const ig_onnx_scope *scope, const char *name, ig_value *value)
{
    int number = ig_names_find(&scope->graph->wiring->names, name);
    if (number < 0 || !value || !ig_builder_ok(op->b)) return;
    scope->values[number] = value;
    if (!scope->outer && ig_onnx_kind_of(value) == IG_ONNX_ONE_TENSOR)
        ig_add_name(op->b, name, value);
}

/* NULL for an input that is left out. Initializers are read when first used. */
static ig_value *value_of(ig_lowering *op, const char *name)
{
    for (const ig_onnx_scope *scope = op->scope; scope; scope = scope->outer) {
        int number = ig_names_find(&scope->graph->wiring->names, name);
        if (number < 0) continue;
        const ig_onnx_tensor *initializer = scope->graph->wiring->definitions[number].initializer;
        if (!scope->values[number] && initializer) {
            ig_region *current = op->b->region;
            op->b->region = scope->region;
            bind(op, scope, name, ig_onnx_tensor_value(op->b, op->files, initializer));
            op->b->region = current;
        }
        return scope->values[number];
    }
    return NULL;
}

static void add_node(ig_lowering op, const ig_onnx_node *node)
{
    ig_begin_source(op.b, node->name, node->op_type);
    op.node = node;
    op.opset = node->opset;
    size_t output_count = (size_t)node->output_count;
    op.inputs =
        ig_onnx_alloc(&op, (size_t)node->input_count + IG_ONNX_MAX_INPUTS, sizeof *op.inputs);
    op.outputs = ig_onnx_alloc(&op, output_count, sizeof *op.outputs);
    bool *wanted = ig_onnx_alloc(&op, output_count, sizeof *wanted);
    if (!op.inputs || !op.outputs || !wanted) return;
    for (int i = 0; i < node->input_count; i++) op.inputs[i] = value_of(&op, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        const ig_onnx_definition *output = ig_onnx_definition_of(op.scope->graph, node->outputs[i]);
        wanted[i] = output && output->wanted;
    }
    op.wanted = wanted;
    ig_onnx_lower(&op);
    for (int i = 0; i < node->output_count; i++)
        bind(&op, op.scope, node->outputs[i], op.outputs[i]);
}

void ig_onnx_lower_graph(ig_lowering *op, const ig_onnx_graph *graph, ig_value *const *inputs,
                         int count, ig_value **outputs)
{
    ig_origin origin = op->b->origin;
    int name_count = graph->wiring->names.count;
    ig_onnx_scope scope = {op->scope, graph, op->b->region,
                           ig_onnx_alloc(op, (size_t)name_count, sizeof(ig_value *))};
    if (!ig_onnx_spend(op, (name_count + graph->output_count) / NAMES_PER_STEP)) return;
    ig_lowering inner = *op;
    inner.scope = &scope;
    for (int i = 0; i < count; i++) bind(op, &scope, graph->inputs[i].name, inputs[i]);
    for (int i = 0; i < graph->node_count && ig_builder_ok(op->b); i++)
        add_node(inner, graph->wiring->order[i]);
    op->b->origin = origin;
    for (int i = 0; i < graph->output_count && ig_builder_ok(op->b); i++)
        outputs[i] = value_of(&inner, graph->outputs[i].name);
}

const ig_onnx_graph *ig_onnx_subgraph(ig_lowering *op, const char *name, int input_count,
                                      int output_count)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_GRAPH);
    const ig_onnx_graph *graph = attribute ? attribute->graph : NULL;
    if (!graph) {
        IG_INVALID(op, "attribute '%s' is missing", name);
        return NULL;
    }
    int taken = graph->input_count;
    while (taken > input_count &&
           ig_onnx_definition_of(graph, graph->inputs[taken - 1].name)->initializer)
        taken--;
    if (taken != input_count)
        IG_INVALID(op, "'%s' has %d inputs, and must have %d", name, taken, input_count);
    if (graph->output_count < output_count)
        IG_INVALID(op, "'%s' has %d outputs, and must have %d", name, graph->output_count,
                   output_count);
    return ig_builder_ok(op->b) ? graph : NULL;
}
