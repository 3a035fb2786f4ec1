/* That a size is used only while it has its value: each local symbol is defined in one place,
 * before its uses, in a region around them, and after the earlier symbols of its expressions. */
#include "graph/attributes.h"
#include "graph/control.h"
#include "graph/dims_pool.h"
#include "graph/edit.h"
#include "graph/verify_node.h"

#include <stdlib.h>

/* Moments count from 1 in the order of the graph's text. 0 is before a run, or never. */
typedef struct {
    size_t born, dies, first_use, last_use;
    ig_dim region; /* of a symbol: the `entered` of the region that it lasts for */
    size_t left;   /* of an `entered`: when its region ends */
} lifetime;

typedef struct {
    const ig_dims *pool;
    lifetime *of; /* by handle */
    size_t now;
    bool defined_twice;
} walker;

static ig_dim use(void *user, ig_dim dim)
{
    walker *w = user;
    if (!w->of[dim].first_use) w->of[dim].first_use = w->now;
    w->of[dim].last_use = w->now;
    return dim;
}

static void use_types(walker *w, ig_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < values[i]->type.rank; axis++) use(w, values[i]->type.dims[axis]);
}

static void define(walker *w, ig_dim symbol, ig_dim region)
{
    w->defined_twice |= w->of[symbol].born != 0;
    w->of[symbol].born = ++w->now;
    w->of[symbol].region = region;
}

/* Values may share a symbol. A run checks that they agree. */
static void define_types(walker *w, const ig_node *node, ig_value *const *values, int count,
                         ig_dim region)
{
    const size_t before = w->now;
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < values[i]->type.rank; axis++) {
            const ig_dim size = values[i]->type.dims[axis];
            if (ig_defines_size(w->pool, node, size) && w->of[size].born <= before)
                define(w, size, region);
        }
    }
    use_types(w, values, count);
}

static void walk(walker *w, const ig_region *region, ig_dim entered)
{
    for (int i = 0; i < region->node_count; i++) {
        ig_node *node = region->nodes[i];
        w->now++;
        if (node->op == IG_OP_SIZES)
            for (size_t k = 0; k < ig_static_count(w->pool, &node->outputs[0]->type); k++)
                define(w, node->contents[k], entered);
        for (int k = 0; k < 2 && node->regions[k]; k++) {
            const ig_region *inner = node->regions[k];
            define(w, inner->entered, inner->entered);
            define_types(w, node, inner->arguments, inner->argument_count, inner->entered);
            walk(w, inner, inner->entered);
            w->of[inner->entered].left = w->now++;
        }
        if (node->regions[0])
            define_types(w, node, node->outputs, node->output_count, entered);
        else
            ig_visit_dims(w->pool, node, use, w);
    }
}

static const char *lifetimes_problem(walker *w)
{
    IG_REQUIRE(!w->defined_twice, "a size is defined twice");
    w->of[IG_ZERO].left = w->of[IG_ZERO].dies = SIZE_MAX;
    for (ig_dim dim = IG_ONE; dim < w->pool->count; dim++) {
        const ig_dim_entry *entry = &w->pool->entries[dim];
        const lifetime *a = &w->of[entry->formula.a], *b = &w->of[entry->formula.b];
        lifetime *own = &w->of[dim];
        if (entry->formula.kind == IG_DIM_SYMBOL) {
            own->dies = w->of[own->region].left;
        } else {
            own->born = a->born > b->born ? a->born : b->born;
            own->dies = a->dies < b->dies ? a->dies : b->dies;
            /* A run evaluates it when it defines the stage, and only then. */
            if (own->born != w->of[entry->stage].born) own->dies = 0;
        }
        IG_REQUIRE(!own->first_use || (own->first_use >= own->born && own->last_use <= own->dies),
                   "a size is used where it has no value");
    }
    return NULL;
}

bool ig_find_symbols_problem(const ig_graph *graph, const char **problem)
{
    *problem = NULL;
    if (!ig_has_control(graph)) return true;
    walker w = {.pool = graph->dims, .of = calloc(graph->dims->count, sizeof *w.of), .now = 1};
    if (!w.of) return false;
    for (int i = 0; i < graph->input_count; i++) use_types(&w, &graph->inputs[i].value, 1);
    walk(&w, &graph->body, IG_ZERO);
    *problem = lifetimes_problem(&w);
    free(w.of);
    return true;
}
