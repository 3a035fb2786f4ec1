/* Loading plugins, and their operators as layers. */
#include "engine/arguments.h"
#include "engine/layer.h"
#include "graph/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

ingot_status ingot_plugin_register(const ingot_plugin *plugin, ingot_error *error)
{
    IG_REQUIRE(error, plugin);
    return ig_plugin_register(plugin, error);
}

static ingot_status register_library(void *library, ingot_error *error)
{
    const ingot_plugin *(*entry)(void);
    void *symbol = dlsym(library, "ingot_plugin_entry");
    memcpy(&entry, &symbol, sizeof entry);
    const ingot_plugin *plugin = entry ? entry() : NULL;
    if (plugin) return ig_plugin_register(plugin, error);
    return IG_FAIL(error, INGOT_INVALID_FILE, "%s",
                   entry ? "its ingot_plugin_entry gave NULL"
                         : "it has no ingot_plugin_entry; a library made for TensorRT must be "
                           "ported to ingot/plugin.h");
}

ingot_status ingot_plugin_load(const char *path, ingot_error *error)
{
    IG_REQUIRE(error, path);
    /* A bare name would be sought among the system's libraries. */
    char file[PATH_MAX + 2];
    snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    ingot_status status = library ? register_library(library, error)
                                  : IG_FAIL(error, INGOT_IO_ERROR, "%s", dlerror());
    if (status == INGOT_OK) return INGOT_OK;
    if (library) dlclose(library);
    ig_error_prefix(error, "cannot load the plugin '%s'", path);
    return status;
}

void ingot_add_plugin(ingot_network *network, const char *name, ingot_tensor *const *inputs,
                      size_t input_count, const ingot_attribute *attributes, size_t attribute_count,
                      ingot_tensor **outputs, size_t output_count)
{
    for (size_t i = 0; outputs && i < output_count; i++) outputs[i] = NULL;
    ig_builder *b =
        IG_BEGIN_LAYER(network, "plugin", name, outputs, input_count ? inputs : (void *)"",
                       attribute_count ? attributes : (void *)"");
    if (!b || !outputs) return;
    ig_value *values[INGOT_PLUGIN_MAX_TENSORS];
    for (size_t i = 0; inputs && i < input_count && i < IG_COUNT(values); i++)
        if (!(values[i] = ig_value_of(inputs[i])))
            ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "input %zu is NULL", i);
    ig_plugin_use use = {ig_plugin_find("", name), values,      attributes, input_count,
                         attribute_count,          output_count};
    if (!use.custom)
        ig_builder_fail(b, INGOT_UNSUPPORTED, "there is no operator '%s'; " IG_PLUGIN_ADVICE, name);
    const ig_value *first = ig_plugin_node(b, &use);
    for (size_t i = 0; i < output_count && ig_builder_ok(b); i++)
        outputs[i] = ig_end_layer(b, first->node->outputs[i]);
}
