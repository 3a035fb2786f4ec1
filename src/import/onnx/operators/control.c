/* If, Loop and Scan. */
#include "graph/phrase.h"
#include "import/onnx/branches.h"
#include "import/onnx/loops.h"
#include "import/onnx/operators.h"
#include "import/onnx/scopes.h"
#include "import/onnx/wiring.h"

#include <string.h>

static void lower_branch(ig_lowering *op, void *context, bool way, ig_value **results)
{
    const ig_onnx_graph *graph = ((const ig_onnx_graph **)context)[way];
    ig_value **outputs = ig_onnx_alloc(op, (size_t)graph->output_count, sizeof *outputs);
    if (!outputs) return;
    ig_onnx_lower_graph(op, graph, NULL, 0, outputs);
    for (int i = 0; i < op->node->output_count; i++)
        if (op->wanted[i]) results[i] = ig_onnx_narrow(op, outputs[i]);
}

static ig_value *lower_if(ig_lowering *op)
{
    int count = op->node->output_count;
    const ig_onnx_graph *graphs[2];
    graphs[true] = ig_onnx_subgraph(op, "then_branch", 0, count);
    graphs[false] = ig_onnx_subgraph(op, "else_branch", 0, count);
    ig_onnx_ways ways = {.lower = lower_branch, .context = graphs, .count = count};
    ig_onnx_branch(op, ig_onnx_condition(op, op->inputs[0]), &ways, op->outputs);
    return op->outputs[0];
}

/* Whether a body's output is its input, but for Identity nodes. */
static bool gives_back(const ig_onnx_graph *body, int input, int output)
{
    const ig_onnx_definition *at = ig_onnx_definition_of(body, body->outputs[output].name);
    while (at && at->node && at->node->input_count == 1 &&
           strcmp(at->node->op_type, "Identity") == 0)
        at = ig_onnx_definition_of(body, at->node->inputs[0]);
    return at == ig_onnx_definition_of(body, body->inputs[input].name);
}

/* Looks ahead to the ConcatFromSequence that reads an output, if there is one. */
static void find_joining(ig_lowering *op, int output, ig_onnx_carried *carried)
{
    if (output >= op->node->output_count) return;
    const ig_onnx_definition *result =
        ig_onnx_definition_of(op->scope->graph, op->node->outputs[output]);
    if (!result || !result->reader || strcmp(result->reader->op_type, "ConcatFromSequence") != 0)
        return;
    ig_lowering reader = *op;
    reader.node = result->reader;
    carried->is_joined = !ig_onnx_int(&reader, "new_axis", 0);
    carried->axis = ig_onnx_int(&reader, "axis", 0);
}

/* Some exporters declare a body's trip number and condition as vectors of one element. */
static ig_value *as_declared(ig_builder *b, ig_value *scalar, const ig_onnx_port *port)
{
    return port->rank == 1 ? ig_reshape(b, scalar, 1, (ig_dim[]){IG_ONE}) : scalar;
}

static void loop_trip(ig_lowering *op, void *context, ig_value *number, ig_value *const *state,
                      ig_value **results)
{
    const ig_onnx_graph *body = *(const ig_onnx_graph **)context;
    int count = op->node->input_count > 2 ? op->node->input_count : 2;
    ig_value **inputs = ig_onnx_alloc(op, (size_t)count, sizeof *inputs);
    if (!inputs) return;
    inputs[0] = as_declared(op->b, number, &body->inputs[0]);
    inputs[1] = as_declared(op->b, ig_onnx_condition_of(op->b, IG_ONE), &body->inputs[1]);
    memcpy(inputs + 2, state, (size_t)(count - 2) * sizeof *inputs);
    ig_onnx_lower_graph(op, body, inputs, count, results);
    for (int i = count - 1; i < body->output_count && ig_builder_ok(op->b); i++)
        if (body->outputs[i].has_shape)
            results[i] = ig_onnx_decide(op, results[i], body->outputs[i].rank, "a scan output");
}

static ig_value *trip_limit(ig_lowering *op, ig_value *x)
{
    if (!x) return ig_const_integer(op->b, INGOT_INT64, INT64_MAX);
    if (!ig_onnx_check_kind(op, x, IG_ONNX_ONE_TENSOR, "the trip count")) return x;
    if (x->type.dtype != INGOT_INT64 || ig_onnx_count(op->b->dims, &x->type) > 1)
        return IG_INVALID(op, "the trip count must be one int64, not %s %s",
                          ingot_dtype_name(x->type.dtype),
                          ig_shape_phrase(op->b->dims, &x->type).text);
    return ig_contents_settle(op->contents, ig_reshape(op->b, x, 0, NULL));
}

static ig_value *lower_loop(ig_lowering *op)
{
    int count = op->node->input_count > 2 ? op->node->input_count - 2 : 0;
    int wanted = op->node->output_count;
    const ig_onnx_graph *body =
        ig_onnx_subgraph(op, "body", count + 2, 1 + (wanted > count ? wanted : count));
    if (!body) return NULL;
    ig_onnx_carried *carried = ig_onnx_alloc(op, (size_t)count, sizeof *carried);
    ig_value **outputs = ig_onnx_alloc(op, (size_t)body->output_count, sizeof *outputs);
    if (!carried || !outputs) return NULL;
    for (int i = 0; i < count; i++) {
        if (!op->inputs[i + 2]) return IG_INVALID(op, "input %d is missing", i + 2);
        carried[i].unchanged = gives_back(body, i + 2, i + 1);
        find_joining(op, i, &carried[i]);
    }
    ig_onnx_loop loop = {.trip = loop_trip,
                         .context = &body,
                         .limit = trip_limit(op, op->inputs[0]),
                         .carried = carried,
                         .carried_count = count,
                         .stack_count = body->output_count - 1 - count};
    ig_value *start =
        op->inputs[1] ? ig_onnx_condition(op, op->inputs[1]) : ig_onnx_condition_of(op->b, IG_ONE);
    if (ig_builder_ok(op->b)) ig_onnx_run_loop(op, &loop, start, op->inputs + 2, outputs);
    memcpy(op->outputs, outputs, (size_t)wanted * sizeof *outputs);
    return op->outputs[0];
}

typedef struct {
    const ig_onnx_graph *body;
    int state_count, input_count, output_count; /* the last two of what is scanned */
    ig_onnx_carried *carried;
    const int64_t *input_directions;
    ig_value **inputs; /* the scanned ones, with the axis to scan first, in the order to scan */
} scan;

/* Entry `index`, a scalar, of the first axis. */
static ig_value *row_of(ig_builder *b, ig_value *x, ig_value *index)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_type type = {.dtype = x->type.dtype, .rank = x->type.rank - 1};
    memcpy(type.dims, x->type.dims + 1, (size_t)type.rank * sizeof *type.dims);
    if (x->type.dims[0] == IG_ZERO) return ig_onnx_zeroes(b, &type); /* in a body that never runs */
    ig_expr e = {.b = b};
    ig_reg at[INGOT_MAX_RANK] = {ig_expr_load(&e, ig_broadcast(b, index, type.rank, type.dims))};
    for (int axis = 0; axis < type.rank; axis++)
        at[axis + 1] = ig_expr_coord(&e, INGOT_INT64, axis);
    return ig_map(&e, ig_expr_fetch(&e, x, at), &type);
}

static ig_value *reversed(ig_builder *b, ig_value *x)
{
    return ig_slice(b, x, 0, ig_dim_affine(b->dims, x->type.dims[0], 1, -1), x->type.dims[0], -1);
}

static void scan_trip(ig_lowering *op, void *context, ig_value *number, ig_value *const *state,
                      ig_value **results)
{
    const scan *s = context;
    int count = s->state_count + s->input_count;
    ig_value **inputs = ig_onnx_alloc(op, (size_t)count, sizeof *inputs);
    if (!inputs) return;
    memcpy(inputs, state, (size_t)s->state_count * sizeof *inputs);
    for (int i = 0; i < s->input_count; i++)
        inputs[s->state_count + i] = row_of(op->b, s->inputs[i], number);
    results[0] = ig_onnx_condition_of(op->b, IG_ONE);
    ig_onnx_lower_graph(op, s->body, inputs, count, results + 1);
}

/* The size of an axis that all the values must share. */
static ig_dim common_size(ig_lowering *op, ig_value *const *values, int count, int axis,
                          const char *problem)
{
    for (int i = 0; i < count && ig_onnx_check_rank(op, values[i], axis + 1, INGOT_MAX_RANK); i++)
        ig_add_guard(op->b, IG_GUARD_EQUAL, values[0]->type.dims[axis], values[i]->type.dims[axis],
                     problem, &values[0]->type, &values[i]->type);
    return values[0]->type.dims[axis];
}

/* Runs the body once for each entry of `length`, with no condition. */
static void repeat(ig_lowering *op, ig_onnx_loop loop, ig_dim length, ig_value *const *state,
                   ig_value **outputs)
{
    loop.limit = ig_dims_tensor(op->b, &(ig_type){.dtype = INGOT_INT64}, &length);
    ig_value *start = ig_onnx_condition_of(op->b, IG_ONE);
    if (ig_builder_ok(op->b)) ig_onnx_run_loop(op, &loop, start, state, outputs);
}

/* Scans the first axis. `inputs` are the state and then what is scanned, which may be changed. */
static void run_scan(ig_lowering *op, scan s, ig_value **inputs, ig_value **outputs)
{
    s.inputs = inputs + s.state_count;
    ig_dim length = common_size(op, s.inputs, s.input_count, 0, "the scan inputs differ in length");
    for (int i = 0; i < s.input_count; i++)
        if (s.input_directions[i]) s.inputs[i] = reversed(op->b, s.inputs[i]);
    repeat(op, (ig_onnx_loop){scan_trip, &s, NULL, s.carried, s.state_count, s.output_count},
           length, inputs, outputs);
}

/* Zeroes if it is absent; NULL on failure. */
static const int64_t *entry_for_each(ig_lowering *op, const char *name, int count)
{
    const ig_onnx_attribute *list = ig_onnx_find(op, name, IG_ONNX_INTS);
    if (!list) return ig_onnx_alloc(op, (size_t)count, sizeof(int64_t));
    if (list->integer_count == count) return list->integers;
    IG_INVALID(op, "'%s' has %d entries, and must have %d", name, list->integer_count, count);
    return NULL;
}

static void scan_axes(ig_lowering *op, const scan *s, ig_value **inputs, ig_value **outputs)
{
    const int64_t *from = entry_for_each(op, "scan_input_axes", s->input_count);
    const int64_t *to = entry_for_each(op, "scan_output_axes", s->output_count);
    const int64_t *backwards = entry_for_each(op, "scan_output_directions", s->output_count);
    if (!from || !to || !backwards) return;
    for (int i = 0; i < s->input_count; i++) {
        ig_value **x = &inputs[s->state_count + i];
        *x = ig_onnx_move_axis(op->b, *x, ig_onnx_axis(op, from[i], (*x)->type.rank), 0);
    }
    run_scan(op, *s, inputs, outputs);
    for (int i = 0; i < s->output_count && ig_builder_ok(op->b); i++) {
        ig_value **y = &outputs[s->state_count + i];
        if (backwards[i]) *y = reversed(op->b, *y);
        *y = ig_onnx_move_axis(op->b, *y, 0, ig_onnx_axis(op, to[i], (*y)->type.rank));
    }
}

/* Opset 8 scans each item of a batch, for a length of its own, and pads the results with zeroes. */
static void scan_item(ig_lowering *op, void *context, ig_value *number, ig_value *const *state,
                      ig_value **results)
{
    (void)state;
    const scan *s = context;
    ig_builder *b = op->b;
    int count = s->state_count + s->input_count;
    ig_value **inputs = ig_onnx_alloc(op, (size_t)count, sizeof *inputs);
    if (!inputs) return;
    ig_dim longest = op->inputs[count]->type.dims[1], length = longest;
    if (op->inputs[0]) {
        ig_onnx_list own = ig_onnx_integers(op, "sequence_lens", row_of(b, op->inputs[0], number));
        if (own.count != 1) return;
        length = ig_dim_min(b->dims, ig_dim_max(b->dims, own.items[0], IG_ZERO), longest);
        ig_add_guard(b, IG_GUARD_EQUAL, own.items[0], length, "a sequence's length is out of range",
                     &op->inputs[count]->type, NULL);
    }
    for (int i = 0; i < count; i++) {
        inputs[i] = row_of(b, op->inputs[i + 1], number);
        if (i >= s->state_count) inputs[i] = ig_slice(b, inputs[i], 0, IG_ZERO, length, 1);
    }
    results[0] = ig_onnx_condition_of(b, IG_ONE);
    run_scan(op, *s, inputs, results + 1);
    for (int i = 0; i < s->output_count && ig_builder_ok(b); i++) {
        ig_value **y = &results[1 + s->state_count + i];
        ig_dim after[INGOT_MAX_RANK] = {ig_dim_sub(b->dims, longest, (*y)->type.dims[0])};
        *y = ig_pad_by(b, *y, &(ig_pad){.mode = IG_PAD_CONSTANT}, after);
    }
}

static void scan_batch(ig_lowering *op, scan *s, ig_value **outputs)
{
    int skipped = !op->inputs[0];
    if (!skipped) ig_onnx_check_rank(op, op->inputs[0], 1, 1);
    ig_dim batch = common_size(op, op->inputs + skipped, op->node->input_count - skipped, 0,
                               "the inputs differ in their batch size");
    common_size(op, op->inputs + 1 + s->state_count, s->input_count, 1,
                "the scan inputs differ in length");
    repeat(op, (ig_onnx_loop){scan_item, s, .stack_count = s->body->output_count}, batch,
           op->inputs, outputs);
}

static ig_value *lower_scan(ig_lowering *op)
{
    bool is_batched = op->opset < 9;
    int count = op->node->input_count - is_batched, wanted = op->node->output_count;
    int64_t scanned = ig_onnx_required_int(op, "num_scan_inputs");
    if (scanned < 1 || scanned > count)
        return IG_INVALID(op, "'num_scan_inputs' must be from 1 to its %d inputs", count);
    scan s = {.state_count = count - (int)scanned, .input_count = (int)scanned};
    s.body = ig_onnx_subgraph(op, "body", count, wanted > s.state_count ? wanted : s.state_count);
    if (!s.body) return NULL;
    s.output_count = s.body->output_count - s.state_count;
    s.input_directions =
        entry_for_each(op, is_batched ? "directions" : "scan_input_directions", s.input_count);
    s.carried = ig_onnx_alloc(op, (size_t)s.state_count, sizeof *s.carried);
    ig_value **inputs = ig_onnx_alloc(op, (size_t)count, sizeof *inputs);
    ig_value **outputs = ig_onnx_alloc(op, (size_t)s.body->output_count, sizeof *outputs);
    if (!s.input_directions || !s.carried || !inputs || !outputs) return NULL;
    for (int i = 0; i < count; i++) {
        inputs[i] = op->inputs[i + is_batched];
        if (!inputs[i]) return IG_INVALID(op, "input %d is missing", i + is_batched);
        if (i < s.state_count) s.carried[i].unchanged = gives_back(s.body, i, i);
    }
    if (is_batched)
        scan_batch(op, &s, outputs);
    else
        scan_axes(op, &s, inputs, outputs);
    memcpy(op->outputs, outputs, (size_t)wanted * sizeof *outputs);
    return op->outputs[0];
}

const ig_onnx_operator ig_onnx_control[] = {
    {"If", lower_if, 1, 1, IG_TAKES_BOOL, 0},
    {"Loop", lower_loop, 0, IG_ANY_NUMBER, IG_TAKES_BUNDLES, 0},
    {"Scan", lower_scan, 0, IG_ANY_NUMBER, IG_TAKES_ANY, 0},
    {0},
};
