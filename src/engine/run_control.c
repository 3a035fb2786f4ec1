/* Going through a schedule: reading sizes, taking branches and repeating loops.
 *
 * A branch's results stay where they are, and the if's results are only other names for them. A
 * loop's arguments have memory of their own, so that its body has the same addresses on each trip.
 */
#include "engine/runner.h"
#include "graph/attributes.h"
#include "graph/binding.h"
#include "graph/phrase.h"

static const ig_graph *graph_of(const ig_run *run)
{
    return run->runner->variant->graph;
}

static void **address_of(const ig_run *run, const ig_value *value)
{
    return &run->runner->addresses[value->place.buffer];
}

static size_t bytes_of(const ig_run *run, const ig_value *value)
{
    return (size_t)run->runner->dim_values[graph_of(run)->buffers[value->place.buffer].bytes];
}

static ingot_status copy(const ig_run *run, void *to, const void *from, size_t bytes,
                         ig_copy_kind kind, ingot_error *error)
{
    ig_device *device = run->runner->device;
    return bytes ? device->calls->copy(device, to, from, bytes, kind, run->stream, error)
                 : INGOT_OK;
}

static ingot_status read_back(const ig_run *run, const ig_value *value, ingot_error *error)
{
    IG_TRY(
        copy(run, run->readback, *address_of(run, value), bytes_of(run, value), IG_TO_HOST, error));
    return run->runner->device->calls->synchronize(run->runner->device, run->stream, error);
}

static ingot_status read_scalar(const ig_run *run, const ig_value *value, int64_t *scalar,
                                ingot_error *error)
{
    const ig_node *known = ig_made_by(value, IG_OP_DIMS);
    if (!known) IG_TRY(read_back(run, value, error));
    *scalar = known ? run->runner->dim_values[known->contents[0]]
                    : ig_get_integer(run->readback, value->type.dtype, 0);
    return INGOT_OK;
}

static ingot_status run_sizes(const ig_run *run, const ig_node *node, ingot_error *error)
{
    const ig_graph *graph = graph_of(run);
    IG_TRY(read_back(run, node->inputs[0], error));
    *address_of(run, node->outputs[0]) = *address_of(run, node->inputs[0]);
    for (size_t i = 0; i < ig_static_count(graph->dims, &node->inputs[0]->type); i++)
        IG_TRY(ig_define_symbol(graph, node->contents[i], run->readback[i], run->runner->dim_values,
                                error));
    return INGOT_OK;
}

static ingot_status run_passages(const ig_run *run, const ig_passage *passage, ingot_error *error);

static ingot_status enter(const ig_run *run, const ig_region *region, ingot_error *error)
{
    return ig_define_symbol(graph_of(run), region->entered, 1, run->runner->dim_values, error);
}

/* The shape of a result; between a loop's trips, that of a carried value or of a stack's layers. */
static ingot_shape *noted_shape(const ig_run *run, const ig_node *node, int result)
{
    return &run->runner->noted_shapes[node->outputs[result]->place.buffer];
}

/* Gives the values the shapes that are noted for the node's first results. */
static ingot_status define_sizes(const ig_run *run, const ig_node *node, ig_value *const *values,
                                 int count, ingot_error *error)
{
    const ig_graph *graph = graph_of(run);
    int64_t *dim_values = run->runner->dim_values;
    for (int i = 0; i < count; i++)
        IG_TRY(ig_define_sizes(graph, node, values[i], noted_shape(run, node, i)->dims, dim_values,
                               error));
    for (int i = 0; i < count; i++)
        IG_TRY(ig_check_defined_sizes(graph, node, values[i], noted_shape(run, node, i)->dims,
                                      dim_values, error));
    return INGOT_OK;
}

static ingot_shape shape_of(const ig_run *run, const ig_value *value)
{
    return ig_shape_at(&value->type, run->runner->dim_values);
}

static ingot_status run_if(const ig_run *run, const ig_passage *passage, ingot_error *error)
{
    const ig_node *node = passage->control;
    int64_t condition;
    IG_TRY(read_scalar(run, node->inputs[0], &condition, error));
    const ig_region *taken = node->regions[!condition];
    IG_TRY(enter(run, taken, error));
    IG_TRY(run_passages(run, passage->regions[!condition], error));
    for (int i = 0; i < node->output_count; i++) {
        *noted_shape(run, node, i) = shape_of(run, taken->results[i]);
        *address_of(run, node->outputs[i]) = *address_of(run, taken->results[i]);
    }
    return define_sizes(run, node, node->outputs, node->output_count, error);
}

static ingot_status carry(const ig_run *run, const ig_node *loop, ig_value *const *states,
                          ingot_error *error)
{
    for (int i = 0; i < loop->input_count - 2; i++) {
        const ig_value *argument = loop->regions[0]->arguments[i + 1];
        *noted_shape(run, loop, i) = shape_of(run, states[i]);
        if (states[i] == argument) continue;
        size_t bytes = bytes_of(run, states[i]);
        IG_TRY(ig_run_hold(run, argument->place.buffer, bytes, 0, error));
        IG_TRY(copy(run, *address_of(run, argument), *address_of(run, states[i]), bytes,
                    IG_ON_DEVICE, error));
    }
    return INGOT_OK;
}

static ingot_status push(const ig_run *run, const ig_node *loop, int result, int64_t trip,
                         ingot_error *error)
{
    const ig_value *stack = loop->outputs[result], *layer = loop->regions[0]->results[result + 1];
    ingot_shape shape = shape_of(run, layer), *first = noted_shape(run, loop, result);
    if (trip == 0) *first = shape;
    IG_TRY(ig_check_stacked(graph_of(run), loop, first, &shape, error));
    size_t bytes = bytes_of(run, layer), used = (size_t)trip * bytes;
    if (bytes == 0) return INGOT_OK;
    IG_TRY(ig_run_hold(run, stack->place.buffer, used + bytes, used, error));
    return copy(run, (uint8_t *)*address_of(run, stack) + used, *address_of(run, layer), bytes,
                IG_ON_DEVICE, error);
}

static ingot_status run_trip(const ig_run *run, const ig_passage *passage, int64_t trip,
                             int64_t *go_on, ingot_error *error)
{
    const ig_node *loop = passage->control;
    const ig_region *body = loop->regions[0];
    int carried = loop->input_count - 2, counter = body->arguments[0]->place.buffer;
    IG_TRY(enter(run, body, error));
    IG_TRY(define_sizes(run, loop, body->arguments + 1, carried, error));
    if (run->runner->variant->schedule.is_read[counter]) {
        IG_TRY(ig_run_hold(run, counter, sizeof trip, 0, error));
        /* A copy from pageable memory has read it by the time that it returns. */
        IG_TRY(copy(run, run->runner->addresses[counter], &trip, sizeof trip, IG_TO_DEVICE, error));
    }
    IG_TRY(run_passages(run, passage->regions[0], error));
    for (int i = carried; i < loop->output_count; i++) IG_TRY(push(run, loop, i, trip, error));
    IG_TRY(read_scalar(run, body->results[0], go_on, error));
    return carry(run, loop, body->results + 1, error);
}

static ingot_status run_loop(const ig_run *run, const ig_passage *passage, ingot_error *error)
{
    const ig_node *loop = passage->control;
    int carried = loop->input_count - 2;
    int64_t limit, go_on, trip = 0;
    IG_TRY(read_scalar(run, loop->inputs[0], &limit, error));
    IG_TRY(read_scalar(run, loop->inputs[1], &go_on, error));
    IG_TRY(carry(run, loop, loop->inputs + 2, error));
    for (; trip < limit && go_on; trip++) IG_TRY(run_trip(run, passage, trip, &go_on, error));
    for (int i = 0; i < loop->output_count; i++) {
        const ig_value *result = loop->outputs[i];
        ingot_shape *shape = noted_shape(run, loop, i);
        if (i < carried)
            *address_of(run, result) = *address_of(run, loop->regions[0]->arguments[i + 1]);
        else
            *shape =
                ig_stack_shape(graph_of(run), loop, result, trip, shape, run->runner->dim_values);
    }
    return define_sizes(run, loop, loop->outputs, loop->output_count, error);
}

static ingot_status run_passages(const ig_run *run, const ig_passage *passage, ingot_error *error)
{
    for (;; passage = passage->next) {
        IG_TRY(ig_stop_check(run->stop, error));
        IG_TRY(ig_run_segment(run, passage->segment, error));
        if (!passage->control) return INGOT_OK;
        switch (passage->control->op) {
        case IG_OP_SIZES: IG_TRY(run_sizes(run, passage->control, error)); break;
        case IG_OP_IF: IG_TRY(run_if(run, passage, error)); break;
        default: IG_TRY(run_loop(run, passage, error));
        }
    }
}

ingot_status ig_run_schedule(const ig_run *run, ingot_error *error)
{
    const ig_passage *start = run->runner->variant->schedule.start;
    ig_stop_begin_run(run->stop);
    if (!run->captured || !start->control) return run_passages(run, start, error);
    ig_error_set(error, INGOT_UNSUPPORTED,
                 "it makes a decision during the run, so the stream cannot be captured");
    ig_blame_origin(error, graph_of(run), start->control->origin);
    return INGOT_UNSUPPORTED;
}
