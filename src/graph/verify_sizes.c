/* The rules that keep a kernel inside its memory and that depend on the symbols' values. The
 * builder adds guards that imply them, but a stored graph may have lost its guards. */
#include "graph/attributes.h"
#include "graph/irregular.h"
#include "graph/verify_node.h"
#include "graph/vision.h"

static int64_t size_of(const ig_value *value, int axis, const int64_t *dim_values)
{
    return dim_values[value->type.dims[axis]];
}

static bool is_empty(const ig_value *value, const int64_t *dim_values)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        if (size_of(value, axis, dim_values) == 0) return true;
    return false;
}

static bool fits_buffer(const ig_graph *graph, const ig_value *value, const int64_t *dim_values)
{
    ig_reach reach = ig_reach_from(dim_values[value->place.offset]);
    for (int axis = 0; axis < value->type.rank; axis++) {
        const int64_t size = size_of(value, axis, dim_values);
        if (size == 0) return true;
        ig_extend_reach(&reach, size, dim_values[value->place.strides[axis]]);
    }
    const int64_t bytes = dim_values[graph->buffers[value->place.buffer].bytes];
    return ig_reach_is_within(reach, bytes / (int64_t)ingot_dtype_size(value->type.dtype));
}

static bool adds_up(const ig_node *concat, const int64_t *dim_values)
{
    int64_t left = size_of(concat->outputs[0], concat->concat_axis, dim_values);
    for (int i = 0; i < concat->input_count && left >= 0; i++)
        left -= size_of(concat->inputs[i], concat->concat_axis, dim_values);
    return left == 0;
}

static bool has_no_axis_over(const ig_value *value, int64_t most, const int64_t *dim_values)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        if (size_of(value, axis, dim_values) > most) return false;
    return true;
}

static bool indices_fit(const ig_node *node, const int64_t *dim_values)
{
    const ig_value *x = node->inputs[0];
    if (ig_is_irregular_op(node->op))
        return has_no_axis_over(x, INT32_MAX, dim_values) &&
               has_no_axis_over(node->inputs[node->input_count - 1], INT32_MAX, dim_values);
    return has_no_axis_over(x, IG_MAX_CHOICES, dim_values) &&
           has_no_axis_over(node->outputs[0], IG_MAX_CHOICES, dim_values) &&
           (node->op != IG_OP_NMS ||
            size_of(x, 1, dim_values) * size_of(x, 2, dim_values) <= IG_MAX_CHOICES);
}

const char *ig_sizes_problem(const ig_graph *graph, const ig_node *node, const int64_t *dim_values)
{
    for (int i = 0; graph->buffer_count && i < node->output_count; i++)
        IG_REQUIRE(fits_buffer(graph, node->outputs[i], dim_values),
                   "a value reaches outside its buffer");
    if (node->op == IG_OP_CONCAT)
        IG_REQUIRE(adds_up(node, dim_values), "the parts do not add up to the result");
    if (ig_repeats_elements(node))
        IG_REQUIRE(!is_empty(node->inputs[0], dim_values) || is_empty(node->outputs[0], dim_values),
                   "an empty tensor has no elements to repeat");
    if (node->op == IG_OP_TOP_K || node->op == IG_OP_SORT) {
        const int axis = node->outputs[0]->type.rank - 1;
        IG_REQUIRE(size_of(node->outputs[0], axis, dim_values) <=
                       size_of(node->inputs[0], axis, dim_values),
                   "k is more than the axis holds");
    }
    if (ig_is_vision_op(node->op) || ig_is_irregular_op(node->op))
        IG_REQUIRE(indices_fit(node, dim_values), "an axis is too long for its indices");
    return NULL;
}
