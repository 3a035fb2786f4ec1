#include "import/tensorflow/tensorflow.h"

#include "import/onnx/operators.h"
#include "import/tensorflow/loops.h"

#include <string.h>

enum { MAX_STEPS = 1 << 28, SPARE_INPUTS = 4 };

typedef struct {
    ig_arena scratch;
    ig_tf_graph graph;
    ig_tf_plan plan;
    ig_builder b;
    ig_contents contents;
    ig_tf_detector detector;
    ig_onnx_node **unsupported;
    size_t unsupported_count;
} importer;

static ig_tf_state state_of(ig_tf_edge edge)
{
    const ig_tf_node *node = edge.node;
    bool untaken = node->state == IG_TF_LOWERED && ig_tf_is(node, "Switch") && !ig_tf_value(edge);
    return untaken ? IG_TF_UNTAKEN : node->state;
}

/* The first input in this state, or NULL. */
static const ig_tf_edge *input_in(const ig_tf_node *node, ig_tf_state state)
{
    for (int i = 0; i < node->input_count; i++)
        if (state_of(node->inputs[i]) == state) return &node->inputs[i];
    return NULL;
}

static bool gives_array(const ig_tf_node *node)
{
    return ig_tf_is(node, "TensorArraySize") || ig_tf_is(node, "TensorArrayGather");
}

/* What follows from the node's inputs and its place, or IG_TF_WAITING if it is to be lowered. */
static ig_tf_state inherited_state(const ig_tf_node *node)
{
    bool merges = ig_tf_is(node, "Merge"),
         taken = !node->pivot.node || state_of(node->pivot) != IG_TF_UNTAKEN;
    int untaken = 0;
    for (int i = 0; i < node->input_count; i++)
        untaken += state_of(node->inputs[i]) == IG_TF_UNTAKEN;
    if (merges && ig_tf_next_iteration(node)) return untaken ? IG_TF_UNTAKEN : IG_TF_PER_TRIP;
    if (!taken || (merges ? untaken == node->input_count : untaken > 0)) return IG_TF_UNTAKEN;
    if (ig_tf_is(node, "Exit")) return IG_TF_LOOP_PART;
    if (input_in(node, IG_TF_PER_TRIP)) return IG_TF_PER_TRIP;
    if (input_in(node, IG_TF_UNKNOWN)) return IG_TF_UNKNOWN;
    bool passes_on = ig_tf_is(node, "Enter") || ig_tf_is(node, "Identity");
    if ((passes_on && input_in(node, IG_TF_LOOP_PART)) || ig_tf_is(node, "TensorArray") ||
        ig_tf_is(node, "TensorArrayScatter"))
        return IG_TF_LOOP_PART;
    return IG_TF_WAITING;
}

static ig_value *lower_switch(ig_tf_lowering *op)
{
    double taken;
    ig_value **results = ig_tf_results(op, 2);
    if (!ig_tf_uniform(op, op->node->inputs[1], &taken))
        return IG_REFUSE(op, "a branch that depends on an input is not supported; freeze the graph "
                             "for inference, or convert it with tf2onnx");
    if (results) results[taken != 0] = op->inputs[0];
    return results ? results[0] : NULL;
}

/* Gives the input that is there, and its number. */
static ig_value *lower_merge(ig_tf_lowering *op)
{
    ig_value **results = ig_tf_results(op, 2);
    int taken = 0;
    while (taken < op->input_count - 1 && !op->inputs[taken]) taken++;
    if (results) results[1] = ig_const_integer(op->b, INGOT_INT32, taken);
    return op->inputs[taken];
}

static ig_value *refuse_while(ig_tf_lowering *op)
{
    return IG_REFUSE(op, "this loop is not supported; convert the graph with tf2onnx");
}

static const ig_tf_operator *operator_of(const ig_tf_node *node)
{
    static const ig_tf_operator CONTROL[] = {{"Switch", lower_switch, 2, NULL},
                                             {"Merge", lower_merge, 1, NULL},
                                             {"TensorArraySize", ig_tf_lower_array, 2, NULL},
                                             {"TensorArrayGather", ig_tf_lower_array, 3, NULL},
                                             {"While", refuse_while, 0, NULL},
                                             {"StatelessWhile", refuse_while, 0, NULL}};
    for (size_t i = 0; i < IG_COUNT(CONTROL); i++)
        if (ig_tf_is(node, CONTROL[i].name)) return &CONTROL[i];
    return ig_tf_operator_of(node);
}

static void gather_inputs(ig_tf_lowering *op, const ig_tf_operator *row)
{
    const ig_tf_node *node = op->node;
    op->input_count = node->input_count;
    op->inputs =
        ig_onnx_alloc(op->onnx, (size_t)node->input_count + SPARE_INPUTS, sizeof *op->inputs);
    if (node->input_count < row->least_inputs)
        IG_INVALID(op, "it has %d inputs, and needs %d", node->input_count, row->least_inputs);
    for (int i = 0; op->inputs && !gives_array(node) && i < node->input_count; i++) {
        ig_tf_edge edge = node->inputs[i];
        op->inputs[i] = ig_tf_value(edge);
        if (!op->inputs[i] && state_of(edge) != IG_TF_UNTAKEN)
            IG_REFUSE(op, "it reads output %d of '%s' (%s), which Ingot does not give", edge.index,
                      edge.node->name, edge.node->op);
    }
}

/* As TensorFlow names it: "node:1". The first output also goes by the node's own name. */
static void name_value(ig_builder *b, const ig_tf_node *node, int index,
                       void (*give)(ig_builder *, const char *, ig_value *))
{
    ig_text name = {0};
    ig_text_printf(&name, "%s:%d", node->name, index);
    if (name.failed) ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
    give(b, ig_text_string(&name), node->values[index]);
    ig_text_free(&name);
}

static void lower(ig_tf_lowering *op, const ig_tf_operator *row)
{
    ig_tf_node *node = op->node;
    ig_begin_source(op->b, node->name, node->op);
    gather_inputs(op, row);
    if (!ig_builder_ok(op->b)) return;
    op->alias = row->alias;
    ig_value *first = row->lower(op);
    if (op->graph->fault.at) IG_INVALID(op, "its attributes are damaged");
    if (!node->values) ig_tf_results(op, 1);
    if (!node->values || !ig_builder_ok(op->b)) return;
    node->values[0] = first;
    node->state = IG_TF_LOWERED;
    for (int i = 0; i < node->value_count; i++) {
        if (!node->values[i]) continue;
        node->values[i] = ig_contents_settle(op->onnx->contents, node->values[i]);
        if (i == 0) ig_add_name(op->b, node->name, node->values[i]);
        name_value(op->b, node, i, ig_add_name);
    }
}

static void add_node(importer *im, ig_tf_lowering op)
{
    ig_tf_node *node = op.node;
    node->state = inherited_state(node);
    if (node->state != IG_TF_WAITING && node->state != IG_TF_UNKNOWN) return;
    const ig_tf_operator *row = operator_of(node);
    const ig_tf_edge *from_loop = gives_array(node) ? NULL : input_in(node, IG_TF_LOOP_PART);
    if (from_loop && ig_tf_is(ig_tf_source(*from_loop).node, "Exit")) {
        ig_tf_refuse_loop(&op, from_loop->node, "it carries a value from trip to trip");
    } else if (!row) {
        ig_onnx_node *missing = ig_onnx_alloc(op.onnx, 1, sizeof *missing);
        if (!missing) return;
        *missing = (ig_onnx_node){.name = node->name, .op_type = node->op, .domain = "tensorflow"};
        im->unsupported[im->unsupported_count++] = missing;
        node->state = IG_TF_UNKNOWN;
    } else if (node->state == IG_TF_WAITING) {
        lower(&op, row);
    }
}

static void add_outputs(importer *im, ig_tf_lowering *op)
{
    im->b.origin = (ig_origin){0};
    for (int i = 0; i < im->plan.output_count; i++) {
        const ig_tf_node *node = im->plan.outputs[i];
        if (node->state == IG_TF_LOOP_PART)
            ig_tf_refuse_loop(op, node, "it carries a value from trip to trip");
        if (node->state != IG_TF_LOWERED) continue;
        ig_add_output(&im->b, node->name, node->values[0]);
        for (int k = 1; k < node->value_count && !ig_tf_is(node, "Merge"); k++)
            name_value(&im->b, node, k, ig_add_output);
    }
    if (!im->b.graph->output_count)
        IG_INVALID(op, "the graph computes nothing, so it has no outputs");
}

static ingot_status import_into(importer *im, ig_blob *file, ig_graph *graph, ingot_error *error)
{
    IG_TRY(ig_tf_read_graph(file->data, file->size, &im->scratch, &im->graph, error));
    IG_TRY(ig_tf_make_plan(&im->graph, &im->scratch, &im->plan, error));
    im->unsupported = IG_ARENA_NEW(&im->scratch, ig_onnx_node *, (size_t)im->plan.count);
    if (!im->unsupported) return IG_NO_MEMORY(error);
    ig_builder_init(&im->b, graph);
    im->contents = (ig_contents){.b = &im->b, .arena = &im->scratch};
    ig_lowering onnx = {.b = &im->b,
                        .scratch = &im->scratch,
                        .contents = &im->contents,
                        .files = &(ig_onnx_files){.model = file},
                        .effort = &(ig_onnx_effort){.steps_left = MAX_STEPS},
                        .node = &(ig_onnx_node){0}};
    ig_tf_lowering op = {&im->b, &onnx, file, &im->graph, .detector = &im->detector};
    for (int i = 0; i < im->plan.count && ig_builder_ok(&im->b); i++) {
        op.node = im->plan.order[i];
        add_node(im, op);
    }
    IG_TRY(ig_builder_status(&im->b, error));
    IG_TRY(ig_onnx_check_operators(im->unsupported, im->unsupported_count, &im->scratch, error));
    add_outputs(im, &op);
    ig_add_metadata(&im->b, "framework", "tensorflow");
    ig_tf_describe_detector(&op);
    return ig_builder_status(&im->b, error);
}

ingot_status ig_import_tensorflow(ig_blob *file, ig_graph **out, ingot_error *error)
{
    ig_graph *graph = ig_graph_create(NULL);
    if (!graph) return IG_NO_MEMORY(error);
    importer im = {0};
    ingot_status status = import_into(&im, file, graph, error);
    ig_arena_free(&im.scratch);
    if (status == INGOT_OK)
        *out = graph;
    else
        ig_graph_release(graph);
    return status;
}
