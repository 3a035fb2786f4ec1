#include "graph/edit.h"

#include "graph/attributes.h"
#include "graph/dims_pool.h"

#include <string.h>

typedef struct {
    ig_dim_visitor visit;
    void *user;
} visitor;

/* Programs and contents are const for all but this, and are the node's own copies. */
static void visit_list(const visitor *v, const ig_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ig_dim changed = v->visit(v->user, dims[i]);
        if (changed != dims[i]) ((ig_dim *)dims)[i] = changed;
    }
}

static void visit_values(const visitor *v, ig_value *const *values, int count)
{
    for (int i = 0; i < count; i++) visit_list(v, values[i]->type.dims, values[i]->type.rank);
}

static void visit_program(const visitor *v, ig_program program)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == IG_DIM) visit_list(v, &program.instrs[i].dim, 1);
}

void ig_visit_dims(const ig_dims *pool, ig_node *node, ig_dim_visitor visit, void *user)
{
    const visitor v = {visit, user};
    ig_dim *attributes[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(node, attributes); i-- > 0;) visit_list(&v, attributes[i], 1);
    visit_values(&v, node->outputs, node->output_count);
    visit_program(&v, node->prologue);
    visit_program(&v, node->epilogue);
    if (node->op == IG_OP_DIMS || node->op == IG_OP_SIZES)
        visit_list(&v, node->contents, ig_static_count(pool, &node->outputs[0]->type));
    for (int k = 0; k < 2 && node->regions[k]; k++) {
        const ig_region *region = node->regions[k];
        visit_values(&v, region->arguments, region->argument_count);
        for (int i = 0; i < region->node_count; i++)
            ig_visit_dims(pool, region->nodes[i], visit, user);
    }
}

static void visit_graph(ig_graph *graph, ig_dim_visitor visit, void *user)
{
    const visitor v = {visit, user};
    for (int i = 0; i < graph->body.node_count; i++)
        ig_visit_dims(graph->dims, graph->body.nodes[i], visit, user);
    for (int i = 0; i < graph->guard_count; i++) {
        ig_guard *guard = &graph->guards[i];
        visit_list(&v, &guard->left, 1);
        visit_list(&v, &guard->right, 1);
        for (int k = 0; k < 2; k++) visit_list(&v, guard->shapes[k].dims, guard->shapes[k].rank);
    }
}

static ig_dim mark(void *used, ig_dim dim)
{
    ((ig_dim *)used)[dim] = 1;
    return dim;
}

static ig_dim look_up(void *images, ig_dim dim)
{
    return ((const ig_dim *)images)[dim];
}

void ig_substitute(ig_builder *b, ig_dim symbol, ig_dim value)
{
    ig_dims *pool = b->dims;
    ig_dim count = pool->count, *images = ig_builder_alloc(b, count, sizeof *images);
    if (!images) return;
    /* Only those in use, because an expression that nothing needs may overflow. */
    visit_graph(b->graph, mark, images);
    for (ig_dim dim = count; dim-- > 0;)
        if (images[dim])
            images[pool->entries[dim].formula.a] = images[pool->entries[dim].formula.b] = 1;
    for (ig_dim dim = 0; dim < count; dim++) {
        ig_dim_formula formula = pool->entries[dim].formula;
        bool used = images[dim];
        images[dim] = dim == symbol ? value : dim;
        if (used && (images[formula.a] != formula.a || images[formula.b] != formula.b))
            images[dim] = ig_dim_rebuild(pool, &formula, images[formula.a], images[formula.b]);
    }
    visit_graph(b->graph, look_up, images);
}

static void swap_values(ig_value **values, int count, const ig_value *x, ig_value *replacement)
{
    for (int i = 0; i < count; i++)
        if (values[i] == x) values[i] = replacement;
}

static void swap_in_node(ig_node *node, const ig_value *x, ig_value *replacement)
{
    swap_values(node->inputs, node->input_count, x, replacement);
    for (int k = 0; k < 2 && node->regions[k]; k++) {
        ig_region *region = node->regions[k];
        swap_values(region->results, region->result_count, x, replacement);
        for (int i = 0; i < region->node_count; i++) swap_in_node(region->nodes[i], x, replacement);
    }
}

void ig_redirect(ig_builder *b, ig_value *x, ig_value *replacement)
{
    ig_graph *graph = b->graph;
    ig_region *body = &graph->body;
    ig_needs needs;
    bool found = ig_find_needs(graph, &(ig_named){.value = replacement}, 1, &needs);
    ig_node **later = IG_ARENA_NEW(&needs.arena, ig_node *, body->node_count);
    if (!found || !later) {
        ig_arena_free(&needs.arena);
        ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
        return;
    }
    /* What the replacement needs goes first, so that it is there for any reader. */
    int first_count = 0, later_count = 0;
    for (int i = 0; i < body->node_count; i++) {
        ig_node *node = body->nodes[i];
        if (needs.nodes[i] || node->op == IG_OP_INPUT) {
            body->nodes[first_count++] = node;
        } else {
            swap_in_node(node, x, replacement);
            later[later_count++] = node;
        }
    }
    memcpy(body->nodes + first_count, later, (size_t)later_count * sizeof *later);
    for (int i = 0; i < graph->output_count; i++)
        swap_values(&graph->outputs[i].value, 1, x, replacement);
    for (int i = 0; i < graph->name_count; i++)
        swap_values(&graph->names[i].value, 1, x, replacement);
    ig_arena_free(&needs.arena);
}
