#include "import/onnx/operators.h"

#include "graph/plugin.h"
#include "import/onnx/branches.h"
#include "import/onnx/choices.h"

#include <stdlib.h>
#include <string.h>

enum { NODES_SHOWN = 3 };

const ig_onnx_operator *ig_onnx_operator_of(const ig_onnx_node *node)
{
#define X(family) ig_onnx_##family,
    static const ig_onnx_operator *const FAMILIES[] = {IG_ONNX_FAMILIES(X)};
#undef X
    for (size_t i = 0; i < IG_COUNT(FAMILIES) && !node->domain[0]; i++)
        for (const ig_onnx_operator *row = FAMILIES[i]; row->name; row++)
            if (strcmp(row->name, node->op_type) == 0) return row;
    const ig_onnx_operator *custom = ig_onnx_custom_operator(node);
    if (!custom) custom = ig_onnx_microsoft_operator(node);
    return custom ? custom : ig_onnx_tensorrt_operator(node->op_type);
}

static int compare_operators(const ig_onnx_node *a, const ig_onnx_node *b)
{
    int order = strcmp(a->domain, b->domain);
    return order ? order : strcmp(a->op_type, b->op_type);
}

static int compare_nodes(const void *left, const void *right)
{
    const ig_onnx_node *a = *(const ig_onnx_node *const *)left;
    const ig_onnx_node *b = *(const ig_onnx_node *const *)right;
    int order = compare_operators(a, b);
    return order ? order : (a > b) - (a < b);
}

static void describe_group(const ig_onnx_node *const *nodes, int count, int shown, ig_text *out)
{
    const char *domain = nodes[0]->domain;
    ig_text_printf(out, "\n  %s%s%s: %d node%s", domain, domain[0] ? "." : "", nodes[0]->op_type,
                   count, count == 1 ? "" : "s");
    for (int i = 0; i < count && i < shown; i++)
        ig_text_printf(out, "%s'%s'", i ? ", " : ": ", nodes[i]->name);
    if (shown > 0 && count > shown) ig_text_printf(out, " and %d more", count - shown);
}

static void describe_groups(const ig_onnx_node *const *nodes, int count, int shown, ig_text *out)
{
    for (int start = 0, end = 1; end <= count; end++) {
        if (end < count && compare_operators(nodes[start], nodes[end]) == 0) continue;
        describe_group(nodes + start, end - start, shown, out);
        start = end;
    }
}

ingot_status ig_onnx_check_operators(ig_onnx_node *const *nodes, size_t node_count,
                                     ig_arena *scratch, ingot_error *error)
{
    const ig_onnx_node **missing = IG_ARENA_NEW(scratch, const ig_onnx_node *, node_count);
    if (!missing) return IG_NO_MEMORY(error);
    int count = 0;
    for (size_t i = 0; i < node_count; i++)
        if (!ig_onnx_operator_of(nodes[i])) missing[count++] = nodes[i];
    if (count == 0) return INGOT_OK;
    qsort(missing, (size_t)count, sizeof *missing, compare_nodes);

    /* Names of nodes give way until every operator fits in the message, with room for a path. */
    ig_text list = {0};
    for (int shown = NODES_SHOWN; shown >= 0; shown--) {
        ig_text_free(&list);
        describe_groups(missing, count, shown, &list);
        if (list.size < sizeof error->message * 7 / 8) break;
    }
    ig_error_set(error, INGOT_UNSUPPORTED,
                 "the model has unsupported operators:%s\nfor a custom operator, " IG_PLUGIN_ADVICE,
                 ig_text_string(&list));
    ig_text_free(&list);
    return INGOT_UNSUPPORTED;
}

static bool accepts(ig_onnx_takes takes, ingot_dtype dtype)
{
    switch (takes) {
    case IG_TAKES_NUMBER: return dtype != INGOT_BOOL;
    case IG_TAKES_FLOAT: return ig_dtype_is_float(dtype);
    case IG_TAKES_INTEGER: return dtype != INGOT_BOOL && !ig_dtype_is_float(dtype);
    case IG_TAKES_BOOL: return dtype == INGOT_BOOL;
    default: return true;
    }
}

static void check_inputs(ig_lowering *op, const ig_onnx_operator *row)
{
    int count = op->node->input_count;
    int required = row->most_inputs == IG_VARIADIC && count ? count : row->required_inputs;
    for (int i = 0; i < required; i++)
        if (!op->inputs[i]) IG_INVALID(op, "input %d is missing", i);
    for (int i = row->most_inputs; i < count; i++)
        if (op->inputs[i])
            IG_INVALID(op, "it has %d inputs, and takes at most %d", count, row->most_inputs);
    if (op->node->output_count == 0) IG_INVALID(op, "it has no output");
    for (int i = 0; i < count && row->takes != IG_TAKES_BUNDLES; i++)
        if (op->inputs[i]) ig_onnx_check_kind(op, op->inputs[i], IG_ONNX_ONE_TENSOR, "an input");
    if (op->inputs[0] && !accepts(row->takes, op->inputs[0]->type.dtype))
        IG_REFUSE(op, "an input of type %s is not supported",
                  ingot_dtype_name(op->inputs[0]->type.dtype));
}

static void lower_again(ig_lowering *op, void *context, bool way, ig_value **results)
{
    (void)context;
    (void)way; /* narrowing finds it */
    ig_lowering again = *op;
    size_t count = (size_t)op->node->input_count + IG_ONNX_MAX_INPUTS;
    again.inputs = ig_onnx_alloc(op, count, sizeof *again.inputs);
    if (!again.inputs) return;
    memcpy(again.inputs, op->inputs, (size_t)op->node->input_count * sizeof *again.inputs);
    again.outputs = results;
    ig_onnx_lower(&again);
}

/* A node that reads an either is lowered for both of its ways. False if it reads none. */
static bool lower_both_ways(ig_lowering *op)
{
    for (int i = 0; i < op->node->input_count; i++) {
        op->inputs[i] = ig_onnx_narrow(op, op->inputs[i]);
        if (ig_onnx_kind_of(op->inputs[i]) != IG_ONNX_EITHER) continue;
        ig_onnx_ways ways = {lower_again, NULL, op->node->output_count, .speculative = true};
        ig_onnx_branch(op, ig_onnx_bundle_of(op->inputs[i])->condition, &ways, op->outputs);
        return true;
    }
    return false;
}

void ig_onnx_lower(ig_lowering *op)
{
    if (!ig_onnx_spend(op, 1) || lower_both_ways(op)) return;
    const ig_onnx_operator *row = ig_onnx_operator_of(op->node);
    check_inputs(op, row);
    if (!ig_builder_ok(op->b) || ig_onnx_lower_each_choice(op)) return;
    op->variant = row->variant;
    op->outputs[0] = row->lower(op);
    ig_onnx_refuse_unread(op);
    for (int i = 0; i < op->node->output_count; i++) {
        if (op->outputs[i])
            op->outputs[i] = ig_contents_settle(op->contents, op->outputs[i]);
        else if (op->wanted[i])
            IG_REFUSE(op, "output %d, '%s', is not supported", i, op->node->outputs[i]);
    }
}
