#include "engine/step.h"

#include "graph/dump.h"

#include <math.h>

static void add_steps(ig_step like, const ig_region *region, ig_step *steps, size_t *count)
{
    for (int i = 0; i < region->node_count; i++) {
        like.node = region->nodes[i];
        if (ig_is_kernel(like.node)) steps[(*count)++] = like;
        for (int k = 0; k < 2 && like.node->regions[k]; k++)
            add_steps(like, like.node->regions[k], steps, count);
    }
}

ig_step *ig_list_steps(const ig_graph *graph, ingot_precision precision, ig_arena *arena,
                       size_t *count)
{
    ig_step *steps = IG_ARENA_NEW(arena, ig_step, graph->value_count);
    *count = 0;
    ig_step like = {graph, .allow_tf32 = precision != INGOT_PRECISION_FP32};
    if (steps) add_steps(like, &graph->body, steps, count);
    return steps;
}

int ig_step_value_count(const ig_step *step)
{
    return step->node->input_count + step->node->output_count;
}

const ig_value *ig_step_value(const ig_step *step, int index)
{
    const ig_node *node = step->node;
    return index < node->input_count ? node->inputs[index]
                                     : node->outputs[index - node->input_count];
}

int ig_step_buffer(const ig_step *step, int index)
{
    bool packed = step->node->op == IG_OP_CONV && index > 0 && index < ig_operand_count(step->node);
    return packed ? -1 : ig_step_value(step, index)->place.buffer;
}

void ig_step_tensors(const ig_step *step, const int64_t *dim_values, void *const *buffers,
                     ig_tensor *tensors)
{
    for (int i = 0; i < ig_step_value_count(step); i++) {
        int buffer = ig_step_buffer(step, i);
        tensors[i] = ig_tensor_placed(ig_step_value(step, i), dim_values,
                                      buffer < 0 ? NULL : buffers[buffer]);
    }
}

static bool all_constant(const ig_dims *pool, const ig_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        if (!ig_dim_is_const(pool, dims[i], NULL)) return false;
    return true;
}

bool ig_step_is_static(const ig_step *step)
{
    const ig_dims *pool = step->graph->dims;
    for (int i = 0; i < ig_step_value_count(step); i++) {
        const ig_value *value = ig_step_value(step, i);
        ig_dim extent[] = {value->place.offset, step->graph->buffers[value->place.buffer].bytes};
        if (!all_constant(pool, value->type.dims, value->type.rank) ||
            !all_constant(pool, value->place.strides, value->type.rank) ||
            !all_constant(pool, extent, IG_COUNT(extent)))
            return false;
    }
    const ig_node *node = step->node;
    return node->op != IG_OP_REDUCE || all_constant(pool, node->reduce.extents, node->reduce.rank);
}

static double product_from(const ig_value *value, int first_axis, const int64_t *dim_values)
{
    double product = 1;
    for (int axis = first_axis; axis < value->type.rank; axis++)
        product *= (double)dim_values[value->type.dims[axis]];
    return product;
}

static double result_count(const ig_node *node, const int64_t *dim_values)
{
    double count = 0;
    for (int i = 0; i < node->output_count; i++)
        count += product_from(node->outputs[i], 0, dim_values);
    return count;
}

bool ig_step_is_empty(const ig_step *step, const int64_t *dim_values)
{
    return result_count(step->node, dim_values) == 0;
}

double ig_step_flops(const ig_step *step, const int64_t *dim_values)
{
    const ig_node *node = step->node;
    double depth = 0;
    if (node->op == IG_OP_ATTENTION) {
        int last = node->outputs[0]->type.rank - 1;
        double values = product_from(node->inputs[2], last, dim_values);
        depth = (double)dim_values[node->inputs[1]->type.dims[last - 1]] *
                (1 + product_from(node->inputs[1], last, dim_values) / fmax(values, 1));
    }
    if (node->op == IG_OP_CONV)
        depth = product_from(node->inputs[1], 1, dim_values) * (1.0 - node->conv.added_zeroes);
    if (node->op == IG_OP_MATMUL)
        depth = product_from(node->inputs[0], node->inputs[0]->type.rank - 1, dim_values);
    return round(2 * depth * result_count(node, dim_values));
}

double ig_step_value_bytes(const ig_step *step, int index, const int64_t *dim_values)
{
    const ig_value *value = ig_step_value(step, index);
    ig_tensor tensor = ig_tensor_placed(value, dim_values, NULL);
    double bytes = (double)ingot_dtype_size(tensor.dtype);
    for (int axis = 0; axis < tensor.rank; axis++)
        if (tensor.strides[axis] != 0 || tensor.dims[axis] == 0) bytes *= (double)tensor.dims[axis];
    /* Overlapping windows read an element many times, but it is there once. */
    return fmin(bytes, (double)dim_values[step->graph->buffers[value->place.buffer].bytes]);
}

double ig_step_bytes(const ig_step *step, const int64_t *dim_values)
{
    double total = 0;
    for (int i = 0; i < ig_step_value_count(step); i++)
        total += ig_step_value_bytes(step, i, dim_values);
    return total;
}

void ig_blame_step(const ig_step *step, ingot_error *error)
{
    ig_text origin = {0};
    ig_dump_origin(step->graph, step->node->origin, &origin);
    ig_error_prefix(error, "%s", origin.size ? origin.data : ig_op_name(step->node->op));
    ig_text_free(&origin);
}
