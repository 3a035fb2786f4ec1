/* Evaluating a whole graph, regions included. */
#include "graph/evaluate.h"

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

static ingot_status run_if(evaluator *e, const ig_node *node)
{
    const ig_region *taken = node->regions[scalar_of(e, node->inputs[0]) ? 0 : 1];
    IG_TRY(run_region(e, taken));
    assign_all(e, node->outputs, taken->results, node->output_count);
    return INGOT_OK;
}

/* The loop's own results hold the carried values between trips, so the body may swap them. */
static ingot_status run_loop(evaluator *e, const ig_node *node)
{
    const ig_region *body = node->regions[0];
    int64_t limit = scalar_of(e, node->inputs[0]);
    bool go_on = scalar_of(e, node->inputs[1]);
    assign_all(e, node->outputs, node->inputs + 2, node->output_count);
    for (int64_t trip = 0; trip < limit && go_on; trip++) {
        ig_blob *number = ig_blob_copy(&trip, sizeof trip);
        if (!number) return IG_NO_MEMORY(e->error);
        assign(&e->values[body->arguments[0]->id],
               &(ig_held){{.data = number->data, .dtype = INGOT_INT64}, number});
        ig_blob_release(number);
        assign_all(e, body->arguments + 1, node->outputs, node->output_count);
        IG_TRY(run_region(e, body));
        go_on = scalar_of(e, body->results[0]);
        assign_all(e, node->outputs, body->results + 1, node->output_count);
    }
    return INGOT_OK;
}

static ingot_status run_plain_node(evaluator *e, const ig_node *node)
{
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
        const ig_node *node = region->nodes[i];
        if (node->op == IG_OP_INPUT) continue;
        IG_TRY(node->op == IG_OP_IF     ? run_if(e, node)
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
