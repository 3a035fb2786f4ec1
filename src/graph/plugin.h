/* The process's custom operators, and their nodes. ingot/plugin.h says what they may do. */
#ifndef IG_GRAPH_PLUGIN_H
#define IG_GRAPH_PLUGIN_H

#include "graph/builder.h"
#include "ingot/plugin.h"

#define IG_PLUGIN_ADVICE "load its plugin first, with --plugin FILE or ingot_plugin_load"

/* All of its operators, or none. */
ingot_status ig_plugin_register(const ingot_plugin *plugin, ingot_error *error);
/* The operator "domain.type", else "type"; NULL if there is neither. `domain` may be "". */
const ingot_plugin_operator *ig_plugin_find(const char *domain, const char *type);

typedef struct {
    const ingot_plugin_operator *custom;
    ig_value *const *inputs;
    const ingot_attribute *attributes;
    size_t input_count, attribute_count, output_count;
} ig_plugin_use;

/* Returns the first result; the others are in its node. */
ig_value *ig_plugin_node(ig_builder *b, const ig_plugin_use *use);
/* What is wrong with so many tensors, or NULL. */
const char *ig_plugin_problem(size_t input_count, size_t output_count);
/* Passes on what a plugin's call returned and wrote. */
ingot_status ig_plugin_status(ingot_status status, ingot_error *said, ingot_error *error);

#endif
