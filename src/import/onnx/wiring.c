#include "import/onnx/wiring.h"

typedef struct {
    enum { UNSEEN, OPEN, PLACED } state;
    int *needs; /* the nodes whose outputs it or its subgraphs read */
    int need_count, next_need;
    int waiting; /* the node that needs this one, or -1 */
} visit;

typedef struct wirer {
    struct wirer *outer;
    ig_onnx_graph *graph;
    ig_arena *arena;
    visit *visits;
    visit *reading; /* that of the node whose names are being looked up, or NULL */
    ingot_error *error;
} wirer;

ig_onnx_definition *ig_onnx_definition_of(const ig_onnx_graph *graph, const char *name)
{
    int number = ig_names_find(&graph->wiring->names, name);
    return number < 0 ? NULL : &graph->wiring->definitions[number];
}

static ingot_status define(ig_onnx_wiring *wiring, const char *name, ig_onnx_definition definition,
                           ingot_error *error)
{
    if (!name[0]) return INGOT_OK;
    if (ig_names_find(&wiring->names, name) >= 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "tensor '%s' is defined twice", name);
    wiring->definitions[ig_names_intern(&wiring->names, name)] = definition;
    return INGOT_OK;
}

static ingot_status define_all(const ig_onnx_graph *graph, ingot_error *error)
{
    ig_onnx_wiring *wiring = graph->wiring;
    for (int i = 0; i < graph->initializer_count; i++) {
        const ig_onnx_tensor *tensor = &graph->initializers[i];
        IG_TRY(define(wiring, tensor->name, (ig_onnx_definition){.initializer = tensor}, error));
    }
    for (int i = 0; i < graph->input_count; i++) {
        const char *name = graph->inputs[i].name;
        if (!name[0]) return IG_FAIL(error, INGOT_INVALID_FILE, "input %d has no name", i);
        int known = ig_names_find(&wiring->names, name);
        if (known < 0 || !wiring->definitions[known].initializer)
            IG_TRY(define(wiring, name, (ig_onnx_definition){0}, error));
    }
    for (int i = 0; i < graph->node_count; i++) {
        const ig_onnx_node *node = &graph->nodes[i];
        for (int k = 0; k < node->output_count; k++)
            IG_TRY(define(wiring, node->outputs[k], (ig_onnx_definition){.node = node}, error));
    }
    return INGOT_OK;
}

/* `reader` is NULL for an output of the graph. */
static ingot_status want(wirer *from, const char *name, const ig_onnx_node *reader)
{
    for (wirer *w = from; w; w = w->outer) {
        ig_onnx_definition *definition = ig_onnx_definition_of(w->graph, name);
        if (!definition) continue;
        definition->wanted = true;
        if (w == from && reader) definition->reader = reader;
        visit *v = w->reading;
        if (!v || !definition->node) return INGOT_OK;
        v->needs = ig_arena_grow(w->arena, v->needs, (size_t)v->need_count, sizeof *v->needs);
        if (!v->needs) return IG_NO_MEMORY(w->error);
        v->needs[v->need_count++] = (int)(definition->node - w->graph->nodes);
        return INGOT_OK;
    }
    if (!reader)
        return IG_FAIL(from->error, INGOT_INVALID_FILE, "nothing defines output '%s'", name);
    return IG_FAIL(from->error, INGOT_INVALID_FILE,
                   "node '%s' (%s) reads tensor '%s', which nothing defines", reader->name,
                   reader->op_type, name);
}

static ingot_status wire(wirer w);

static ingot_status mark_wanted(wirer *w)
{
    for (int i = 0; i < w->graph->node_count; i++) {
        const ig_onnx_node *node = &w->graph->nodes[i];
        w->reading = &w->visits[i];
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k][0]) IG_TRY(want(w, node->inputs[k], node));
        for (int k = 0; k < node->attribute_count; k++)
            if (node->attributes[k].graph)
                IG_TRY(wire((wirer){w, node->attributes[k].graph, w->arena, .error = w->error}));
    }
    w->reading = NULL;
    for (int i = 0; i < w->graph->output_count; i++)
        IG_TRY(want(w, w->graph->outputs[i].name, NULL));
    return INGOT_OK;
}

/* Depth first, with the stack threaded through the visits. */
static ingot_status place(const wirer *w, int root, int *placed)
{
    w->visits[root].state = OPEN;
    w->visits[root].waiting = -1;
    for (int at = root; at >= 0;) {
        const ig_onnx_node *node = &w->graph->nodes[at];
        visit *v = &w->visits[at];
        if (v->next_need == v->need_count) {
            v->state = PLACED;
            w->graph->wiring->order[(*placed)++] = node;
            at = v->waiting;
            continue;
        }
        int producer = v->needs[v->next_need++];
        if (w->visits[producer].state == OPEN)
            return IG_FAIL(w->error, INGOT_INVALID_FILE,
                           "the graph has a cycle: node '%s' (%s) depends on its own output",
                           node->name, node->op_type);
        if (w->visits[producer].state == PLACED) continue;
        w->visits[producer].state = OPEN;
        w->visits[producer].waiting = at;
        at = producer;
    }
    return INGOT_OK;
}

static ingot_status wire(wirer w)
{
    ig_onnx_graph *graph = w.graph;
    size_t count = (size_t)graph->initializer_count + (size_t)graph->input_count;
    for (int i = 0; i < graph->node_count; i++) count += (size_t)graph->nodes[i].output_count;
    ig_onnx_wiring *wiring = graph->wiring = IG_ARENA_NEW(w.arena, ig_onnx_wiring, 1);
    if (!wiring) return IG_NO_MEMORY(w.error);
    wiring->definitions = IG_ARENA_NEW(w.arena, ig_onnx_definition, count);
    wiring->order = IG_ARENA_NEW(w.arena, const ig_onnx_node *, (size_t)graph->node_count);
    w.visits = IG_ARENA_NEW(w.arena, visit, (size_t)graph->node_count);
    if (!wiring->definitions || !wiring->order || !w.visits ||
        !ig_names_init(&wiring->names, w.arena, count))
        return IG_NO_MEMORY(w.error);
    IG_TRY(define_all(graph, w.error));
    IG_TRY(mark_wanted(&w));
    for (int i = 0, placed = 0; i < graph->node_count; i++)
        if (w.visits[i].state == UNSEEN) IG_TRY(place(&w, i, &placed));
    return INGOT_OK;
}

ingot_status ig_onnx_wire(ig_onnx_graph *graph, ig_arena *arena, ingot_error *error)
{
    return wire((wirer){.graph = graph, .arena = arena, .error = error});
}
