/* Removing, fixing and replacing parts of a network. */
#include "engine/layer.h"

#include "graph/attributes.h"
#include "graph/binding.h"
#include "graph/building.h"
#include "graph/edit.h"
#include "ingot/edit.h"

#include <string.h>

static void finish(ingot_network *network)
{
    network->edited = true;
    ig_describe_again(network);
}

/* -1, and the network fails, if there is none. */
static int find_port(ig_builder *b, const ig_named *list, int count, const char *role,
                     const char *name)
{
    size_t index;
    ingot_error error;
    if (ig_find_name(list, count, role, name, &index, &error) == INGOT_OK) return (int)index;
    ig_builder_fail(b, error.status, "%s", error.message);
    return -1;
}

/* Its tensor keeps the name. */
static void remove_port(ig_builder *b, ig_named *list, int *count, int index)
{
    if (index < 0) return;
    if (ig_index_of_name(b->graph->names, b->graph->name_count, list[index].name) < 0)
        ig_add_name(b, list[index].name, list[index].value);
    memmove(list + index, list + index + 1, (size_t)(--*count - index) * sizeof *list);
}

void ingot_network_remove_output(ingot_network *network, const char *name)
{
    ig_builder *b = IG_BEGIN_EDIT(network, name);
    if (!b) return;
    ig_graph *graph = b->graph;
    remove_port(b, graph->outputs, &graph->output_count,
                find_port(b, graph->outputs, graph->output_count, "output", name));
    finish(network);
}

void ingot_network_clear_outputs(ingot_network *network)
{
    ig_builder *b = IG_BEGIN_EDIT(network, network);
    if (!b) return;
    ig_graph *graph = b->graph;
    while (graph->output_count)
        remove_port(b, graph->outputs, &graph->output_count, graph->output_count - 1);
    finish(network);
}

void ingot_network_remove_input(ingot_network *network, const char *name)
{
    ig_builder *b = IG_BEGIN_EDIT(network, name);
    if (!b) return;
    ig_graph *graph = b->graph;
    remove_port(b, graph->inputs, &graph->input_count,
                find_port(b, graph->inputs, graph->input_count, "input", name));
    finish(network);
}

void ingot_network_fix_input(ingot_network *network, const char *name, const ingot_shape *shape)
{
    ig_builder *b = IG_BEGIN_EDIT(network, name, shape);
    int input = b ? find_port(b, b->graph->inputs, b->graph->input_count, "input", name) : -1;
    int64_t *values =
        input < 0 ? NULL : ig_builder_alloc(b, ig_dims_count(b->dims), sizeof *values);
    if (!values) return;
    ig_unbind_symbols(b->dims, values);
    if (ig_bind_input(b->graph, input, shape, true, values, &b->error) != INGOT_OK) return;
    const ig_type *type = &b->graph->inputs[input].value->type;
    for (int axis = 0; axis < type->rank; axis++)
        if (shape->dims[axis] != INGOT_DYNAMIC && !ig_dim_is_const(b->dims, type->dims[axis], NULL))
            ig_substitute(b, type->dims[axis], ig_dim_const(b->dims, shape->dims[axis]));
    finish(network);
}

void ingot_network_set_input_type(ingot_network *network, const char *name, ingot_dtype dtype)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "cast", name);
    int input = b ? find_port(b, b->graph->inputs, b->graph->input_count, "input", name) : -1;
    if (input < 0 || !ig_check_dtype(b, dtype)) return;
    ig_graph *graph = b->graph;
    ig_value *old = graph->inputs[input].value;
    ig_type type = old->type;
    if (type.dtype == dtype) return;
    type.dtype = dtype;
    ig_value *cast = ig_cast(b, ig_input(b, name, &type), old->type.dtype);
    if (!ig_builder_ok(b)) return;
    graph->inputs[input] = graph->inputs[--graph->input_count];
    ig_redirect(b, old, cast);
    finish(network);
}

void ingot_network_set_output_type(ingot_network *network, const char *name, ingot_dtype dtype)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "cast", name);
    int output = b ? find_port(b, b->graph->outputs, b->graph->output_count, "output", name) : -1;
    if (output < 0 || !ig_check_dtype(b, dtype)) return;
    ig_value *cast = ig_cast(b, b->graph->outputs[output].value, dtype);
    if (!ig_builder_ok(b)) return;
    b->graph->outputs[output].value = cast;
    finish(network);
}

/* Whether x is computed from the elements of this input, or for NULL of any. */
static bool comes_from(ig_builder *b, ig_value *x, const ig_value *input)
{
    const ig_region *body = &b->graph->body;
    ig_needs needs;
    bool found = false;
    if (!ig_find_needs(b->graph, &(ig_named){.value = x}, 1, &needs))
        ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
    for (int i = 0; ig_builder_ok(b) && i < body->node_count; i++)
        found |= needs.nodes[i] &&
                 (input ? body->nodes[i] == input->node : body->nodes[i]->op == IG_OP_INPUT);
    ig_arena_free(&needs.arena);
    return found;
}

static bool check_replacement(ig_builder *b, ig_value *x, const ig_value *replacement)
{
    if (x->type.dtype != replacement->type.dtype)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "a tensor of %s cannot be replaced by one of %s",
                        ingot_dtype_name(x->type.dtype), ingot_dtype_name(replacement->type.dtype));
    else if (x->type.rank != replacement->type.rank)
        ig_fail_on_shapes(b, "a tensor and its replacement differ in rank", &x->type,
                          &replacement->type);
    else if (x->bypassed)
        ig_builder_fail(
            b, INGOT_UNSUPPORTED,
            "the tensor to replace is a reshape, slice or transposition that was merged "
            "with the next one; replace the tensor before it or after it");
    else if (!comes_from(b, x, NULL)) /* importers fold those into the layers that use them */
        ig_builder_fail(b, INGOT_UNSUPPORTED,
                        "the tensor to replace is a constant or a list of sizes; "
                        "ingot_engine_refit changes weights");
    return ig_builder_ok(b);
}

/* Whether the input's dynamic size can be this other one everywhere, in other inputs too. */
static bool can_become(const ig_graph *graph, const ig_value *input, ig_dim size, ig_dim other)
{
    const ig_dims *pool = graph->dims;
    int symbol = ig_dim_symbol_index(pool, size);
    if (symbol < 0 || ig_dim_uses_symbol(pool, other, symbol) ||
        ig_dim_stage(pool, other) != IG_ZERO)
        return false;
    if (ig_suits_input(pool, &(ig_type){.rank = 1, .dims = {other}})) return true;
    for (int i = 0; i < graph->input_count; i++) {
        const ig_value *each = graph->inputs[i].value;
        for (int axis = 0; axis < each->type.rank && each != input; axis++)
            if (each->type.dims[axis] == size) return false;
    }
    return true;
}

void ingot_network_replace(ingot_network *network, ingot_tensor *x, ingot_tensor *replacement)
{
    ig_builder *b = IG_BEGIN_EDIT(network, x, replacement);
    ig_value *old = ig_value_of(x), *new = ig_value_of(replacement);
    if (!b || old == new || !check_replacement(b, old, new)) return;
    ig_graph *graph = b->graph;
    int leaving = graph->input_count - 1;
    while (leaving >= 0 && graph->inputs[leaving].value != old) leaving--;
    if (leaving >= 0 && comes_from(b, new, old)) leaving = -1;
    for (int axis = 0; leaving >= 0 && axis < old->type.rank; axis++)
        if (can_become(graph, old, old->type.dims[axis], new->type.dims[axis]))
            ig_substitute(b, old->type.dims[axis], new->type.dims[axis]);
    new = ig_coerce(
        b, new, old->type.dims,
        (ig_complaint){"a tensor and its replacement differ in shape", &old->type, &new->type});
    remove_port(b, graph->inputs, &graph->input_count, leaving);
    if (ig_builder_ok(b)) ig_redirect(b, old, new);
    finish(network);
}
