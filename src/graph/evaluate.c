/* Evaluating a whole graph, regions included. */
#include "graph/evaluate.h"

#include "base/file.h"
#include "graph/attributes.h"
#include "graph/binding.h"
#include "graph/phrase.h"
#include "graph/reference.h"
#include "graph/shapes.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ig_graph *graph;
    int64_t *dim_values;
    ig_held *values; /* by id */
    uint32_t *uses;  /* those still to come; one inside a region is never counted off */
    ingot_error *error;
} evaluator;

static void assign(ig_held *to, const ig_held *from)
{
    ig_held copy = {from->tensor, ig_blob_retain(from->owner)};
    ig_held_release(to);
    *to = copy;
}

static void assign_all(evaluator *e, ig_value *const *to, ig_value *const *from, int count)
{
    for (int i = 0; i < count; i++) assign(&e->values[to[i]->id], &e->values[from[i]->id]);
}

static int64_t scalar_of(const evaluator *e, const ig_value *value)
{
    return ig_load(&e->values[value->id].tensor, 0).integer;
}

static ingot_status run_region(evaluator *e, const ig_region *region);

static ingot_status define_sizes(evaluator *e, const ig_node *node, ig_value *const *values,
                                 int count)
{
    for (int i = 0; i < count; i++)
        IG_TRY(ig_define_sizes(e->graph, node, values[i], e->values[values[i]->id].tensor.dims,
                               e->dim_values, e->error));
    for (int i = 0; i < count; i++)
        IG_TRY(ig_check_defined_sizes(e->graph, node, values[i],
                                      e->values[values[i]->id].tensor.dims, e->dim_values,
                                      e->error));
    return INGOT_OK;
}

static ingot_status enter(evaluator *e, const ig_node *node, const ig_region *region)
{
    IG_TRY(ig_define_symbol(e->graph, region->entered, 1, e->dim_values, e->error));
    IG_TRY(define_sizes(e, node, region->arguments, region->argument_count));
    return run_region(e, region);
}

static ingot_status run_sizes(evaluator *e, const ig_node *node)
{
    assign_all(e, node->outputs, node->inputs, 1);
    const ig_tensor *x = &e->values[node->inputs[0]->id].tensor;
    ig_cursor at = {0};
    for (int64_t i = 0, count = ig_tensor_count(x); i < count; i++, ig_advance(&at, x))
        IG_TRY(ig_define_symbol(e->graph, node->contents[i], ig_load(x, at.offset).integer,
                                e->dim_values, e->error));
    return INGOT_OK;
}

static ingot_status run_if(evaluator *e, const ig_node *node)
{
    const ig_region *taken = node->regions[scalar_of(e, node->inputs[0]) ? 0 : 1];
    IG_TRY(enter(e, node, taken));
    assign_all(e, node->outputs, taken->results, node->output_count);
    return define_sizes(e, node, node->outputs, node->output_count);
}

typedef struct {
    ig_text bytes;
    ingot_shape layer;
} stack;

static ingot_status push(evaluator *e, const ig_node *loop, stack *s, const ig_value *value,
                         int64_t trip)
{
    ig_held *held = &e->values[value->id];
    ingot_shape shape = ig_shape_at(&value->type, e->dim_values);
    if (trip == 0) s->layer = shape;
    IG_TRY(ig_check_stacked(e->graph, loop, &s->layer, &shape, e->error));
    IG_TRY(ig_make_dense(held, e->error));
    size_t bytes = (size_t)ig_tensor_count(&held->tensor) * ingot_dtype_size(value->type.dtype);
    if (bytes) ig_text_append(&s->bytes, held->tensor.data, bytes);
    return s->bytes.failed ? IG_NO_MEMORY(e->error) : INGOT_OK;
}

static ingot_status assign_copy(evaluator *e, const ig_value *to, const ingot_shape *shape,
                                ig_bytes bytes)
{
    ig_blob *blob = ig_blob_copy(bytes.data, bytes.size);
    if (!blob) return IG_NO_MEMORY(e->error);
    assign(&e->values[to->id],
           &(ig_held){ig_tensor_of_shape(to->type.dtype, shape, blob->data), blob});
    ig_blob_release(blob);
    return INGOT_OK;
}

/* The loop's own results hold the carried values between trips, so the body may swap them. */
static ingot_status run_trips(evaluator *e, const ig_node *node, stack *stacks)
{
    const ig_region *body = node->regions[0];
    int carried = node->input_count - 2;
    int64_t limit = scalar_of(e, node->inputs[0]), trip = 0;
    assign_all(e, node->outputs, node->inputs + 2, carried);
    for (bool go_on = scalar_of(e, node->inputs[1]); trip < limit && go_on; trip++) {
        IG_TRY(
            assign_copy(e, body->arguments[0], &(ingot_shape){0}, (ig_bytes){&trip, sizeof trip}));
        assign_all(e, body->arguments + 1, node->outputs, carried);
        IG_TRY(enter(e, node, body));
        go_on = scalar_of(e, body->results[0]);
        assign_all(e, node->outputs, body->results + 1, carried);
        for (int i = carried; i < node->output_count; i++)
            IG_TRY(push(e, node, &stacks[i], body->results[i + 1], trip));
    }
    for (int i = carried; i < node->output_count; i++) {
        ingot_shape shape =
            ig_stack_shape(e->graph, node, node->outputs[i], trip, &stacks[i].layer, e->dim_values);
        IG_TRY(assign_copy(e, node->outputs[i], &shape,
                           (ig_bytes){ig_text_string(&stacks[i].bytes), stacks[i].bytes.size}));
    }
    return define_sizes(e, node, node->outputs, node->output_count);
}

static ingot_status run_loop(evaluator *e, const ig_node *node)
{
    stack *stacks = calloc((size_t)node->output_count + 1, sizeof *stacks);
    if (!stacks) return IG_NO_MEMORY(e->error);
    ingot_status status = run_trips(e, node, stacks);
    for (int i = 0; i < node->output_count; i++) ig_text_free(&stacks[i].bytes);
    free(stacks);
    return status;
}

static ingot_status run_plain_node(evaluator *e, ig_node *node)
{
    IG_TRY(ig_check_node_sizes(e->graph, &node, 1, e->dim_values, e->error));
    ig_held **held = calloc((size_t)node->input_count + node->output_count, sizeof *held);
    if (!held) return IG_NO_MEMORY(e->error);
    ig_held **outputs = held + node->input_count;
    for (int i = 0; i < node->input_count; i++) held[i] = &e->values[node->inputs[i]->id];
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = &e->values[node->outputs[i]->id];
        ig_held_release(outputs[i]);
    }
    ig_job job = {.node = node, .dim_values = e->dim_values, .error = e->error};
    ingot_status status = ig_evaluate_held(job, (const ig_held *const *)held, outputs);
    if (status != INGOT_OK) ig_blame_origin(e->error, e->graph, node->origin);
    free(held);
    return status;
}

static ingot_status run_region(evaluator *e, const ig_region *region)
{
    for (int i = 0; i < region->node_count; i++) {
        ig_node *node = region->nodes[i];
        if (node->op == IG_OP_INPUT) continue;
        IG_TRY(node->op == IG_OP_SIZES  ? run_sizes(e, node)
               : node->op == IG_OP_IF   ? run_if(e, node)
               : node->op == IG_OP_LOOP ? run_loop(e, node)
                                        : run_plain_node(e, node));
        for (int k = 0; k < node->input_count && !region->parent; k++) {
            uint32_t id = node->inputs[k]->id;
            if (--e->uses[id] == 0) ig_held_release(&e->values[id]);
        }
    }
    return INGOT_OK;
}

static void count_uses(evaluator *e, const ig_region *region)
{
    for (int i = 0; i < region->result_count; i++) e->uses[region->results[i]->id]++;
    for (int i = 0; i < region->node_count; i++) {
        const ig_node *node = region->nodes[i];
        for (int k = 0; k < node->input_count; k++) e->uses[node->inputs[k]->id]++;
        for (int k = 0; k < 2 && node->regions[k]; k++) count_uses(e, node->regions[k]);
    }
}

static ingot_status bind_inputs(evaluator *e, const ig_tensor *inputs, ingot_shape *shapes)
{
    for (int i = 0; i < e->graph->input_count; i++) {
        const ig_named *input = &e->graph->inputs[i];
        if (inputs[i].dtype != input->value->type.dtype)
            return IG_FAIL(e->error, INGOT_INVALID_ARGUMENT,
                           "input '%s' is %s, but the model needs %s", input->name,
                           ingot_dtype_name(inputs[i].dtype),
                           ingot_dtype_name(input->value->type.dtype));
        shapes[i].rank = inputs[i].rank;
        memcpy(shapes[i].dims, inputs[i].dims, sizeof shapes[i].dims);
        e->values[input->value->id].tensor = inputs[i];
    }
    return ig_bind_shapes(e->graph, shapes, e->dim_values, e->error);
}

static ingot_status run_graph(evaluator *e, ig_tensor *outputs, ig_arena *arena)
{
    const ig_graph *graph = e->graph;
    count_uses(e, &graph->body);
    for (int i = 0; i < graph->output_count; i++) e->uses[graph->outputs[i].value->id]++;
    IG_TRY(run_region(e, &graph->body));
    for (int i = 0; i < graph->output_count; i++) {
        const ig_tensor *result = &e->values[graph->outputs[i].value->id].tensor;
        outputs[i] = ig_dense_like(result);
        outputs[i].data =
            ig_arena_array(arena, (size_t)ig_tensor_count(result), ingot_dtype_size(result->dtype));
        if (!outputs[i].data) return IG_NO_MEMORY(e->error);
        ig_copy_elements(&outputs[i], result);
    }
    return INGOT_OK;
}

ingot_status ig_evaluate_graph(const ig_graph *graph, const ig_tensor *inputs, ig_tensor *outputs,
                               ig_arena *arena, ingot_error *error)
{
    ig_arena tables = {0};
    evaluator e = {.graph = graph,
                   .dim_values = IG_ARENA_NEW(&tables, int64_t, ig_dims_count(graph->dims)),
                   .values = IG_ARENA_NEW(&tables, ig_held, graph->value_count),
                   .uses = IG_ARENA_NEW(&tables, uint32_t, graph->value_count),
                   .error = error};
    ingot_shape *shapes = IG_ARENA_NEW(&tables, ingot_shape, graph->input_count);
    ingot_status status = e.dim_values && e.values && e.uses && shapes
                              ? bind_inputs(&e, inputs, shapes)
                              : IG_NO_MEMORY(error);
    if (status == INGOT_OK) status = run_graph(&e, outputs, arena);
    for (uint32_t id = 0; e.values && id < graph->value_count; id++) ig_held_release(&e.values[id]);
    ig_arena_free(&tables);
    return status;
}
