/* Starting a network, its inputs and outputs, and the layers that have no operands. */
#include "engine/layer.h"

#include "engine/arguments.h"
#include "graph/attributes.h"
#include "import/weights/table.h"

#include <stdio.h>
#include <string.h>

ig_builder *ig_begin_layer(ingot_network *network, const char *kind, const void *const *needed,
                           size_t count)
{
    if (!network || !ig_builder_ok(&network->builder)) return NULL;
    ig_builder *b = &network->builder;
    char name[64];
    b->origin = (ig_origin){0};
    if (kind) {
        snprintf(name, sizeof name, "%s_%d", kind, network->graph->source_count);
        ig_begin_source(b, name, kind);
    }
    for (size_t i = 0; i < count; i++)
        if (!needed[i]) ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "an argument is NULL");
    return ig_builder_ok(b) ? b : NULL;
}

bool ig_resolve_axis(ig_builder *b, const ig_value *x, int *axis)
{
    int rank = x->type.rank;
    if (*axis < -rank || *axis >= rank)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "there is no axis %d in a tensor of rank %d",
                        *axis, rank);
    else if (*axis < 0)
        *axis += rank;
    return ig_builder_ok(b);
}

bool ig_check_dtype(ig_builder *b, ingot_dtype dtype)
{
    if (!ingot_dtype_size(dtype))
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%d is no element type", (int)dtype);
    return ig_builder_ok(b);
}

bool ig_check_choice(ig_builder *b, int choice, size_t count)
{
    if (choice < 0 || (size_t)choice >= count)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%d is no operation of this kind", choice);
    return ig_builder_ok(b);
}

bool ig_check_floats(ig_builder *b, const ig_value *x)
{
    if (!ig_dtype_is_float(x->type.dtype))
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the input must hold floats, not %s",
                        ingot_dtype_name(x->type.dtype));
    return ig_builder_ok(b);
}

const ig_dim *ig_last_two_sizes(ig_builder *b, const ig_value *size)
{
    int axis = -2;
    return ig_resolve_axis(b, size, &axis) ? size->type.dims + axis : NULL;
}

ingot_status ingot_network_create(ingot_network **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    ig_graph *graph = ig_graph_create(NULL);
    return graph ? ig_network_of(graph, out, error) : IG_NO_MEMORY(error);
}

ingot_status ingot_network_status(const ingot_network *network, ingot_error *error)
{
    IG_REQUIRE(error, network);
    return ig_builder_status(&network->builder, error);
}

/* Infos that were handed out before stay valid, since the arena only grows. */
void ig_describe_again(ingot_network *network)
{
    ig_interface *interface = &network->interface;
    if (ig_interface_of(network->graph, interface, NULL) == INGOT_OK) return;
    interface->input_count = interface->output_count = 0;
    ig_builder_fail(&network->builder, INGOT_OUT_OF_MEMORY, "out of memory");
}

static bool is_new_name(ig_builder *b, const ig_named *list, int count, const char *name)
{
    if (ig_index_of_name(list, count, name) >= 0)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the name '%s' is taken", name);
    return ig_builder_ok(b);
}

void ingot_network_add_output(ingot_network *network, const char *name, ingot_tensor *x)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "output", name, x);
    if (!b || !is_new_name(b, b->graph->outputs, b->graph->output_count, name)) return;
    ig_add_output(b, name, ig_value_of(x));
    ig_describe_again(network);
}

ingot_dtype ingot_tensor_dtype(const ingot_tensor *x)
{
    return x ? ig_value_of(x)->type.dtype : INGOT_NO_DTYPE;
}

ingot_shape ingot_tensor_shape(const ingot_network *network, const ingot_tensor *x)
{
    ingot_shape shape = {.rank = network && x ? ig_value_of(x)->type.rank : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            ig_dim_const_or(network->graph->dims, ig_value_of(x)->type.dims[axis], INGOT_DYNAMIC);
    return shape;
}

static ig_dim symbol_for(ingot_network *network, const ingot_tensor_info *info,
                         const ig_type *so_far, int axis)
{
    const char *name = info->dim_names[axis];
    char invented[128];
    snprintf(invented, sizeof invented, "%.100s[%d]", info->name, axis);
    for (int other = 0; name && other < axis; other++)
        if (info->shape.dims[other] == INGOT_DYNAMIC && info->dim_names[other] &&
            strcmp(info->dim_names[other], name) == 0)
            return so_far->dims[other];
    for (size_t i = 0; name && i < network->interface.input_count; i++)
        for (int other = 0; other < INGOT_MAX_RANK; other++) {
            const char *taken = network->interface.inputs[i].dim_names[other];
            if (taken && strcmp(taken, name) == 0)
                return network->graph->inputs[i].value->type.dims[other];
        }
    return ig_dim_symbol(network->graph->dims, name ? name : invented, 0, IG_SYMBOL_MAX);
}

/* `info` is NULL where no size may be dynamic. */
static bool type_of(ingot_network *network, ingot_dtype dtype, const ingot_shape *shape,
                    const ingot_tensor_info *info, ig_type *type)
{
    ig_builder *b = &network->builder;
    if (shape->rank < 0 || shape->rank > INGOT_MAX_RANK)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the rank is %d, but must be from 0 to %d",
                        shape->rank, INGOT_MAX_RANK);
    if (!ig_check_dtype(b, dtype)) return false;
    *type = (ig_type){dtype, shape->rank, {0}};
    for (int axis = 0; axis < shape->rank; axis++)
        type->dims[axis] = info && shape->dims[axis] == INGOT_DYNAMIC
                               ? symbol_for(network, info, type, axis)
                               : ig_dim_const(b->dims, shape->dims[axis]);
    const char *problem = ig_type_problem(b->dims, type);
    if (problem) ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the tensor %s", problem);
    return ig_builder_ok(b);
}

ingot_tensor *ingot_add_input(ingot_network *network, const ingot_tensor_info *info)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "input", info ? info->name : NULL);
    ig_type type;
    if (!b || !info || !is_new_name(b, b->graph->inputs, b->graph->input_count, info->name) ||
        !type_of(network, info->dtype, &info->shape, info, &type))
        return NULL;
    ig_value *input = ig_input(b, info->name, &type);
    ig_describe_again(network);
    return ig_end_layer(b, input);
}

ingot_tensor *ingot_add_constant(ingot_network *network, ingot_dtype dtype,
                                 const ingot_shape *shape, const void *data)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "constant", shape, data);
    ig_type type;
    if (!b || !type_of(network, dtype, shape, NULL, &type)) return NULL;
    void *copy;
    ig_value *constant = ig_const_new(b, &type, &copy);
    if (copy) memcpy(copy, data, ig_static_count(b->dims, &type) * ingot_dtype_size(dtype));
    return ig_end_layer(b, constant);
}

ingot_tensor *ingot_add_weight(ingot_network *network, const ingot_weights *weights,
                               const char *name, const ingot_shape *shape)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "weight", weights, name);
    if (!b) return NULL;
    const ingot_weight_info *info = ingot_weights_find(weights, name);
    return ig_end_layer(b, ig_weight_value(b, weights, name,
                                           shape  ? *shape
                                           : info ? info->shape
                                                  : (ingot_shape){0}));
}

ingot_tensor *ingot_add_scalar(ingot_network *network, ingot_dtype dtype, double value)
{
    ig_builder *b = ig_begin_layer(network, "scalar", NULL, 0);
    return b && ig_check_dtype(b, dtype) ? ig_end_layer(b, ig_const_real(b, dtype, value)) : NULL;
}

ingot_tensor *ingot_add_indices(ingot_network *network, ingot_tensor *x, int axis,
                                ingot_dtype dtype)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "indices", x);
    if (!b || !ig_check_dtype(b, dtype) || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    ig_type type = ig_value_of(x)->type;
    type.dtype = dtype;
    ig_expr e = {.b = b};
    return ig_end_layer(b, ig_map(&e, ig_expr_coord(&e, dtype, axis), &type));
}

ingot_tensor *ingot_add_size(ingot_network *network, ingot_tensor *x, int axis, ingot_dtype dtype)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "size", x);
    if (!b || !ig_check_dtype(b, dtype) || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    ig_expr e = {.b = b};
    return ig_end_layer(b, ig_map(&e, ig_expr_dim(&e, dtype, ig_value_of(x)->type.dims[axis]),
                                  &(ig_type){.dtype = dtype}));
}
