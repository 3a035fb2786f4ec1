/* Has a plugin define a node, and lends it the graph's arithmetic on sizes. */
#include "graph/building.h"
#include "graph/plugin.h"

#include <string.h>

typedef struct {
    ingot_plugin_node node;
    ig_builder *b;
    ig_text state;
    ig_type shown[2]; /* in a guard's error: the first inputs */
} definition;

const char *ig_plugin_problem(size_t input_count, size_t output_count)
{
    bool fits = input_count <= INGOT_PLUGIN_MAX_TENSORS && output_count >= 1 &&
                output_count <= INGOT_PLUGIN_MAX_TENSORS;
    return fits ? NULL : "a plugin takes up to 32 inputs, and gives from 1 to 32 outputs";
}

ingot_status ig_plugin_status(ingot_status status, ingot_error *said, ingot_error *error)
{
    if (status == INGOT_OK) return INGOT_OK;
    said->message[sizeof said->message - 1] = 0;
    return IG_FAIL(error, status, "%s",
                   *said->message ? said->message : "its plugin failed, and gave no reason");
}

static ig_builder *builder_of(ingot_plugin_node *node)
{
    return ((definition *)node)->b;
}

static ig_dim checked(ig_builder *b, ingot_size size)
{
    if (size < ig_dims_count(b->dims)) return size;
    ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                    "its plugin gave a size that is no handle; make one with `size_of`");
    return IG_ZERO;
}

static ingot_size size_of(ingot_plugin_node *node, int64_t value)
{
    return ig_dim_const(builder_of(node)->dims, value);
}

static ingot_size combine(ingot_plugin_node *node, ingot_size_op op, ingot_size first,
                          ingot_size second)
{
    static ig_dim (*const OPS[])(ig_dims *, ig_dim, ig_dim) = {ig_dim_add, ig_dim_sub, ig_dim_mul,
                                                               ig_dim_div, ig_dim_min, ig_dim_max};
    ig_builder *b = builder_of(node);
    if ((size_t)op < IG_COUNT(OPS)) return OPS[op](b->dims, checked(b, first), checked(b, second));
    ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "its plugin gave %d, which is no ingot_size_op",
                    (int)op);
    return IG_ZERO;
}

static int64_t value_of(ingot_plugin_node *node, ingot_size size)
{
    ig_builder *b = builder_of(node);
    return ig_dim_const_or(b->dims, checked(b, size), INGOT_DYNAMIC);
}

static void require(ingot_plugin_node *node, ingot_size low, ingot_size high, const char *problem)
{
    definition *d = (definition *)node;
    ig_add_guard(d->b, IG_GUARD_AT_MOST, checked(d->b, low), checked(d->b, high),
                 problem ? problem : "its plugin refuses the shapes", &d->shown[0], &d->shown[1]);
}

static void save(ingot_plugin_node *node, const void *data, size_t bytes)
{
    ig_text_append(&((definition *)node)->state, data, bytes);
}

static ig_type output_type(definition *d, size_t index)
{
    const ingot_plugin_type *given = &d->node.outputs[index];
    ig_type type = {.dtype = given->dtype, .rank = given->rank};
    if (!ingot_dtype_size(type.dtype) || type.rank < 0 || type.rank > INGOT_MAX_RANK)
        ig_builder_fail(d->b, INGOT_INVALID_ARGUMENT,
                        "its plugin gave output %zu no valid type and rank", index);
    for (int axis = 0; axis < type.rank && ig_builder_ok(d->b); axis++) {
        type.dims[axis] = checked(d->b, given->dims[axis]);
        require(&d->node, IG_ZERO, type.dims[axis], "an output would have a negative size");
    }
    return type;
}

static ig_value *define(definition *d, const ig_plugin_use *use)
{
    ig_builder *b = d->b;
    ingot_error said = {0}, error;
    ingot_status status = ig_plugin_status(use->custom->define(&d->node, &said), &said, &error);
    if (status != INGOT_OK) return ig_builder_fail(b, status, "%s", error.message);
    if (d->state.failed || d->state.size > INT32_MAX)
        return ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "its plugin's state is too large");
    ig_type types[INGOT_PLUGIN_MAX_TENSORS];
    for (size_t i = 0; i < use->output_count; i++) types[i] = output_type(d, i);
    ig_node node = {.op = IG_OP_PLUGIN,
                    .inputs = (ig_value **)use->inputs,
                    .input_count = (int)use->input_count,
                    .output_count = (int)use->output_count,
                    .plugin = {use->custom->name, use->custom->state_version,
                               ig_text_string(&d->state), d->state.size}};
    return ig_emit(b, &node, types);
}

ig_value *ig_plugin_node(ig_builder *b, const ig_plugin_use *use)
{
    const char *problem = ig_plugin_problem(use->input_count, use->output_count);
    if (problem) ig_builder_fail(b, INGOT_UNSUPPORTED, "%s", problem);
    if (!ig_builder_ok(b)) return &b->placeholder;
    ingot_plugin_type inputs[INGOT_PLUGIN_MAX_TENSORS], outputs[INGOT_PLUGIN_MAX_TENSORS] = {0};
    definition d = {{inputs, outputs, use->attributes, use->input_count, use->output_count,
                     use->attribute_count, size_of, combine, value_of, require, save},
                    .b = b};
    for (size_t i = 0; i < use->input_count; i++) {
        const ig_type *type = &use->inputs[i]->type;
        inputs[i] = (ingot_plugin_type){.dtype = type->dtype, .rank = type->rank};
        memcpy(inputs[i].dims, type->dims, sizeof type->dims);
        if (i < IG_COUNT(d.shown)) d.shown[i] = *type;
    }
    ig_value *first = define(&d, use);
    ig_text_free(&d.state);
    return first;
}
