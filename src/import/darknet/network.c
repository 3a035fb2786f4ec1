/* The walk over a .cfg's sections, and how layers reach one another and their weights. */
#include "import/darknet/network.h"

#include <math.h>
#include <stdio.h>

static ig_value *output_of(ig_darknet *net, const char *key, size_t layer)
{
    if (net->layers[layer]) return net->layers[layer];
    return ig_darknet_fail(net, INGOT_UNSUPPORTED, key,
                           "reads the [yolo] of line %zu, which only gives boxes",
                           net->cfg.sections[layer + 1].line);
}

ig_value *ig_darknet_previous(ig_darknet *net)
{
    return net->layer ? output_of(net, NULL, net->layer - 1) : net->input;
}

int ig_darknet_listed_layers(ig_darknet *net, const char *key, ig_value ***layers)
{
    double *numbers;
    size_t count = ig_darknet_list(net, key, true, &numbers);
    if (!count) ig_darknet_fail(net, INGOT_INVALID_FILE, key, "needs '%s'", key);
    if (!(*layers = IG_ARENA_NEW(&net->scratch, ig_value *, count)))
        ig_builder_fail(&net->b, INGOT_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < count && *layers; i++) {
        double layer = numbers[i] < 0 ? numbers[i] + (double)net->layer : numbers[i];
        (*layers)[i] =
            layer >= 0 && layer < (double)net->layer
                ? output_of(net, key, (size_t)layer)
                : ig_darknet_fail(net, INGOT_INVALID_FILE, key,
                                  "names layer %.0f, which is not one of the %zu before it", layer,
                                  net->layer);
    }
    return ig_builder_ok(&net->b) ? (int)count : 0;
}

ig_value *ig_darknet_take_weights(ig_darknet *net, const char *name, int rank, const int64_t *dims)
{
    ig_builder *b = &net->b;
    ig_type type = {.dtype = INGOT_FLOAT32, .rank = rank};
    double start = net->weights_end, bytes = sizeof(float);
    for (int axis = 0; axis < rank; axis++) {
        type.dims[axis] = ig_dim_const(b->dims, dims[axis]);
        bytes *= (double)dims[axis];
    }
    net->weights_end += bytes;
    net->last_with_weights = net->section;
    if (net->weights_end > (double)net->weights->size) {
        /* The walk goes on, so that the error can say how many bytes are needed. */
        if (!net->first_without_weights) net->first_without_weights = net->section;
        return ig_broadcast(b, ig_const_real(b, INGOT_FLOAT32, 1), rank, type.dims);
    }
    ig_value *value = ig_const_in(b, &type, net->weights, net->weights->data + (size_t)start);
    char full_name[64];
    snprintf(full_name, sizeof full_name, "layer%zu.%s", net->layer, name);
    ig_add_name(b, full_name, value);
    return value;
}

static void add_input(ig_darknet *net)
{
    ig_dims *pool = net->b.dims;
    net->width = ig_darknet_whole(net, "width", 0, 1);
    net->height = ig_darknet_whole(net, "height", 0, 1);
    ig_type type = {INGOT_FLOAT32,
                    4,
                    {ig_dim_symbol(pool, "batch", 0, IG_SYMBOL_MAX),
                     ig_dim_const(pool, ig_darknet_whole(net, "channels", 0, 1)),
                     ig_dim_const(pool, net->height), ig_dim_const(pool, net->width)}};
    net->input = ig_input(&net->b, "images", &type);
    ig_add_name(&net->b, "images", net->input);
    ig_add_metadata(&net->b, "framework", "darknet");
    ig_add_metadata(&net->b, "letter_box", ig_darknet_whole(net, "letter_box", 0, 0) ? "1" : "0");
    if (net->cfg.section_count == 1)
        ig_darknet_fail(net, INGOT_INVALID_FILE, NULL, "is followed by no layer");
}

static void add_layer(ig_darknet *net, size_t layer)
{
    char name[32];
    snprintf(name, sizeof name, "layer%zu", layer);
    net->layer = layer;
    net->section = &net->cfg.sections[layer + 1];
    ig_begin_source(&net->b, name, net->section->name);
    ig_value *y = net->layers[layer] = ig_darknet_add_layer(net);
    if (!y || !ig_builder_ok(&net->b)) return;
    if (!ig_darknet_size(net, y, 2) || !ig_darknet_size(net, y, 3))
        ig_darknet_fail(net, INGOT_INVALID_FILE, NULL,
                        "has no output, since its input is too small for its window");
    ig_add_name(&net->b, name, y);
}

static void add_output(ig_darknet *net)
{
    ig_builder *b = &net->b;
    b->origin = (ig_origin){0};
    if (!net->head_count) {
        ig_add_output(b, "output", net->layers[net->layer]);
        return;
    }
    ig_add_output(b, "output", ig_concat(b, net->heads, net->head_count, 1));
    /* With no decimal point, which would depend on the locale. */
    char power[64];
    snprintf(power, sizeof power, "%.0fe-6", round(net->distance_power * 1e6));
    ig_add_metadata(b, "nms_distance_power", power);
}

ingot_status ig_darknet_build(ig_darknet *net, ingot_error *error)
{
    size_t count = net->cfg.section_count - 1;
    net->layers = IG_ARENA_NEW(&net->scratch, ig_value *, count);
    net->heads = IG_ARENA_NEW(&net->scratch, ig_value *, count);
    if (!net->layers || !net->heads) return IG_NO_MEMORY(error);
    net->section = net->cfg.sections;
    add_input(net);
    for (size_t layer = 0; layer < count && ig_builder_ok(&net->b); layer++) add_layer(net, layer);
    if (ig_builder_ok(&net->b)) add_output(net);
    ingot_status status = ig_builder_status(&net->b, error);
    if (status != INGOT_OK)
        ig_error_prefix(error, "line %zu",
                        net->blamed_line ? net->blamed_line : net->section->line);
    return status;
}
