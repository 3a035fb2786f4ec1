#include "engine/interface.h"

#include <string.h>

static const char *dim_name(const ig_dims *pool, ig_dim dim, ig_arena *arena)
{
    ig_text text = {0};
    ig_dim_print(pool, dim, &text);
    const char *name = text.failed ? NULL : ig_arena_string(arena, text.data, text.size);
    ig_text_free(&text);
    return name;
}

static ingot_tensor_info *describe(const ig_dims *pool, const ig_named *list, int count,
                                   ig_arena *arena)
{
    ingot_tensor_info *infos = IG_ARENA_NEW(arena, ingot_tensor_info, count);
    for (int i = 0; infos && i < count; i++) {
        const ig_type *type = &list[i].value->type;
        infos[i] = (ingot_tensor_info){list[i].name, type->dtype, {.rank = type->rank}, {0}};
        for (int axis = 0; axis < type->rank; axis++) {
            if (ig_dim_is_const(pool, type->dims[axis], &infos[i].shape.dims[axis])) continue;
            infos[i].shape.dims[axis] = INGOT_DYNAMIC;
            infos[i].dim_names[axis] = dim_name(pool, type->dims[axis], arena);
            if (!infos[i].dim_names[axis]) return NULL;
        }
    }
    return infos;
}

ingot_status ig_interface_of(const ig_graph *graph, ig_interface *interface, ingot_error *error)
{
    ig_arena *arena = &interface->arena;
    interface->inputs = describe(graph->dims, graph->inputs, graph->input_count, arena);
    interface->outputs = describe(graph->dims, graph->outputs, graph->output_count, arena);
    interface->input_count = graph->input_count;
    interface->output_count = graph->output_count;
    return interface->inputs && interface->outputs ? INGOT_OK : IG_NO_MEMORY(error);
}

static void widen(ingot_tensor_info *info, const ingot_tensor_info *other)
{
    for (int axis = 0; axis < info->shape.rank; axis++) {
        if (info->shape.dims[axis] == other->shape.dims[axis]) continue;
        info->shape.dims[axis] = INGOT_DYNAMIC;
        if (other->dim_names[axis]) info->dim_names[axis] = other->dim_names[axis];
        if (!info->dim_names[axis]) info->dim_names[axis] = "?";
    }
}

ingot_status ig_interface_widen(ig_interface *interface, const ig_graph *graph, ingot_error *error)
{
    ig_arena *arena = &interface->arena;
    const ingot_tensor_info *inputs =
        describe(graph->dims, graph->inputs, graph->input_count, arena);
    const ingot_tensor_info *outputs =
        describe(graph->dims, graph->outputs, graph->output_count, arena);
    if (!inputs || !outputs) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < interface->input_count; i++) widen(&interface->inputs[i], &inputs[i]);
    for (size_t i = 0; i < interface->output_count; i++) widen(&interface->outputs[i], &outputs[i]);
    return INGOT_OK;
}

void ig_interface_free(ig_interface *interface)
{
    ig_arena_free(&interface->arena);
}

int ig_index_of_name(const ig_named *list, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(list[i].name, name) == 0) return i;
    return -1;
}

ig_value *ig_value_named(const ig_graph *graph, const char *name)
{
    int index = ig_index_of_name(graph->outputs, graph->output_count, name);
    if (index >= 0) return graph->outputs[index].value;
    index = ig_index_of_name(graph->inputs, graph->input_count, name);
    if (index >= 0) return graph->inputs[index].value;
    index = ig_index_of_name(graph->names, graph->name_count, name);
    return index >= 0 ? graph->names[index].value : NULL;
}

void ig_append_names(ingot_error *error, const ig_named *list, int count)
{
    if (count == 0) ig_error_append(error, "none");
    for (int i = 0; i < count; i++) ig_error_append(error, "%s'%s'", i ? ", " : "", list[i].name);
}

ingot_status ig_find_name(const ig_named *list, int count, const char *role, const char *name,
                          size_t *index, ingot_error *error)
{
    int found = ig_index_of_name(list, count, name);
    if (found >= 0) {
        *index = found;
        return INGOT_OK;
    }
    ig_error_set(error, INGOT_INVALID_ARGUMENT, "there is no %s named '%s'; the %ss are: ", role,
                 name, role);
    ig_append_names(error, list, count);
    return INGOT_INVALID_ARGUMENT;
}
