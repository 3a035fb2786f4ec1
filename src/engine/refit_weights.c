#include "engine/refit_weights.h"

#include "engine/interface.h"
#include "graph/building.h"
#include "graph/edit.h"
#include "graph/pointer_map.h"
#include "import/weights/table.h"

#include <string.h>

#define REFUSE(error, ...) IG_FAIL(error, INGOT_INVALID_ARGUMENT, __VA_ARGS__)

/* The data of a constant, which it shares with its reshapes. */
typedef struct {
    bool live;   /* an output needs it */
    bool folded; /* the importer computed another constant from it */
    const char *given_as;
    ig_const replacement;
} store;

typedef struct {
    ig_builder b;
    ig_needs needs;
    ig_pointer_map numbers; /* from data to its store, plus 1 */
    store *stores;
    size_t store_count;
    bool *folded; /* by value */
} swapper;

static size_t bytes_of(const swapper *s, const ig_value *constant)
{
    return ig_static_count(s->b.dims, &constant->type) * ingot_dtype_size(constant->type.dtype);
}

/* NULL unless the value is a constant, or when memory runs out, which fails the builder. */
static store *store_of(swapper *s, const ig_value *value)
{
    if (!ig_made_by(value, IG_OP_CONST) || !value->node->constant.data) return NULL;
    size_t *number = ig_pointer_map_at(&s->numbers, value->node->constant.data, bytes_of(s, value));
    if (!number) ig_builder_fail(&s->b, INGOT_OUT_OF_MEMORY, "out of memory");
    if (number && !*number) *number = ++s->store_count;
    return number ? &s->stores[*number - 1] : NULL;
}

/* Folding leaves the nodes that it evaluated behind, with nothing to read them. */
static void survey(swapper *s, const ig_region *region)
{
    for (int i = region->node_count; i-- > 0;) {
        const ig_node *node = region->nodes[i];
        for (int k = 0; k < 2 && node->regions[k]; k++) survey(s, node->regions[k]);
        if (node->output_count == 0) continue;
        const ig_value *result = node->outputs[0];
        bool live = s->needs.values[result->id], folded = s->folded[result->id];
        if (folded || (ig_is_kernel(node) && !live && !result->varies))
            for (int k = 0; k < node->input_count; k++) s->folded[node->inputs[k]->id] = true;
        store *own = store_of(s, result);
        if (!own) continue;
        own->live |= live;
        own->folded |= folded;
    }
}

static ingot_status offer(swapper *s, const ig_value *value, store *own, const ig_weight *entry,
                          ingot_error *error)
{
    const char *name = entry->info.name;
    ingot_dtype dtype = value->type.dtype;
    ingot_shape shape;
    ig_static_shape(s->b.dims, &value->type, &shape);
    IG_TRY(ig_fit_weight(&entry->info, &shape, error));
    if (entry->info.dtype != dtype &&
        !(ig_dtype_is_float(dtype) && ig_dtype_is_float(entry->info.dtype)))
        return REFUSE(error, "'%s' holds %s, but the engine's holds %s", name,
                      ingot_dtype_name(entry->info.dtype), ingot_dtype_name(dtype));
    ig_const given;
    given.owner = ig_weight_as(entry, dtype, &given.data);
    if (!given.owner) return IG_NO_MEMORY(error);
    if (!IG_APPEND(&s->b, s->b.graph->blobs, s->b.graph->blob_count, given.owner)) {
        ig_blob_release(given.owner);
        return ig_builder_status(&s->b, error);
    }
    size_t bytes = bytes_of(s, value);
    if (own->given_as && memcmp(given.data, own->replacement.data, bytes) != 0)
        return REFUSE(error,
                      "'%s' and '%s' are one tensor in the engine, but now differ; refit it from "
                      "a whole model",
                      own->given_as, name);
    /* Integers decide shapes, and were checked against them. */
    if ((own->folded || !own->live || !ig_dtype_is_float(dtype)) &&
        memcmp(given.data, value->node->constant.data, bytes) != 0)
        return REFUSE(error,
                      "'%s' cannot change by itself, since its values went into the network's "
                      "structure; refit the engine from a whole model",
                      name);
    own->given_as = name;
    own->replacement = given;
    return INGOT_OK;
}

/* A name that the engine lacks may be the true name of a weight that would then stay as it was. */
static ingot_status check_unknown_names(swapper *s, const ingot_weights *weights,
                                        ingot_error *error)
{
    const ig_graph *graph = s->b.graph;
    const char *kept = NULL;
    bool any_given = false;
    for (int i = 0; i < graph->name_count; i++) {
        const store *own = store_of(s, graph->names[i].value);
        if (own && own->live && !own->given_as && !kept) kept = graph->names[i].name;
        any_given |= own && own->given_as;
    }
    for (size_t i = 0; (kept || !any_given) && i < weights->count; i++) {
        const char *name = weights->entries[i].info.name;
        int index = ig_index_of_name(graph->names, graph->name_count, name);
        if (ig_is_training_state(name) || (index >= 0 && store_of(s, graph->names[index].value)))
            continue;
        ig_error_set(error, INGOT_INVALID_ARGUMENT, "the engine has no weight named '%s'", name);
        if (kept) ig_error_append(error, ", and its own '%s' is not given", kept);
        return INGOT_INVALID_ARGUMENT;
    }
    return any_given ? INGOT_OK : REFUSE(error, "none of the engine's weights is given");
}

static void apply(swapper *s, const ig_region *region)
{
    for (int i = 0; i < region->node_count; i++) {
        ig_node *node = region->nodes[i];
        for (int k = 0; k < 2 && node->regions[k]; k++) apply(s, node->regions[k]);
        const store *own = node->op == IG_OP_CONST ? store_of(s, node->outputs[0]) : NULL;
        if (own && own->given_as) node->constant = own->replacement;
    }
}

static ingot_status swap(swapper *s, const ingot_weights *weights, ingot_error *error)
{
    const ig_graph *graph = s->b.graph;
    if (!ig_find_needs(graph, graph->outputs, graph->output_count, &s->needs))
        return IG_NO_MEMORY(error);
    s->stores = IG_ARENA_NEW(&s->needs.arena, store, graph->value_count);
    s->folded = IG_ARENA_NEW(&s->needs.arena, bool, graph->value_count);
    if (!s->stores || !s->folded) return IG_NO_MEMORY(error);
    survey(s, &graph->body);
    IG_TRY(ig_builder_status(&s->b, error));
    for (int i = 0; i < graph->name_count; i++) {
        const ig_weight *entry = ig_weight_named(weights, graph->names[i].name);
        store *own = entry ? store_of(s, graph->names[i].value) : NULL;
        if (own) IG_TRY(offer(s, graph->names[i].value, own, entry, error));
    }
    IG_TRY(check_unknown_names(s, weights, error));
    apply(s, &graph->body);
    return ig_builder_status(&s->b, error);
}

ingot_status ig_swap_weights(ig_graph *graph, const ingot_weights *weights, ingot_error *error)
{
    swapper s = {0};
    ig_builder_init(&s.b, graph);
    ingot_status status = swap(&s, weights, error);
    ig_pointer_map_free(&s.numbers);
    ig_arena_free(&s.needs.arena);
    return status;
}
