/* The names of a network's tensors and layers. */
#include "engine/layer.h"

#include "ingot/edit.h"

#include <string.h>

enum { SIMILAR_SHOWN = 5 };

static void rename_source(ig_builder *b, ig_origin origin, const char *name, size_t length)
{
    char *copy = origin.count == 1 ? ig_builder_alloc(b, length + 1, 1) : NULL;
    if (copy) b->graph->sources[origin.sources[0]].name = memcpy(copy, name, length);
}

void ig_name_layer_after(ig_builder *b, const ig_value *weights)
{
    for (int i = b->graph->name_count; i-- > 0;) {
        const char *name = b->graph->names[i].name;
        if (b->graph->names[i].value != weights) continue;
        const char *dot = strrchr(name, '.');
        bool shorter = dot && strcmp(dot, ".weight") == 0;
        rename_source(b, b->origin, name, shorter ? (size_t)(dot - name) : strlen(name));
        return;
    }
}

ingot_tensor *ingot_network_name_tensor(ingot_network *network, const char *name, ingot_tensor *x)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "name", name, x);
    if (!b) return NULL;
    ig_value *value = ig_value_of(x), *earlier = ig_value_named(b->graph, name);
    if (earlier && earlier != value)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the name '%s' is taken", name);
    if (ig_index_of_name(b->graph->names, b->graph->name_count, name) < 0)
        ig_add_name(b, name, value);
    rename_source(b, value->node->origin, name, strlen(name));
    return ig_end_layer(b, value);
}

size_t ingot_network_tensor_count(const ingot_network *network)
{
    return network ? (size_t)network->graph->name_count : 0;
}

const char *ingot_network_tensor_name(const ingot_network *network, size_t index)
{
    return index < ingot_network_tensor_count(network) ? network->graph->names[index].name : NULL;
}

ingot_tensor *ingot_network_find_tensor(ingot_network *network, const char *name)
{
    ig_builder *b = IG_BEGIN_EDIT(network, name);
    if (!b) return NULL;
    ig_value *value = ig_value_named(b->graph, name);
    if (value) return ig_end_layer(b, value);
    ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the network has no tensor named '%s'", name);
    for (int i = 0, shown = 0; i < b->graph->name_count && shown < SIMILAR_SHOWN; i++)
        if (strstr(b->graph->names[i].name, name))
            ig_error_append(&b->error, "%s'%s'", shown++ ? ", " : "; names with that in them: ",
                            b->graph->names[i].name);
    return NULL;
}
