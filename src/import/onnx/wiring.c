#include "import/onnx/wiring.h"

ig_onnx_definition *ig_onnx_definition_of(const ig_onnx_wiring *wiring, const char *name)
{
    int number = ig_names_find(&wiring->names, name);
    return number < 0 ? NULL : &wiring->definitions[number];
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

static ingot_status define_all(const ig_onnx_model *model, ig_onnx_wiring *wiring,
                               ingot_error *error)
{
    for (int i = 0; i < model->initializer_count; i++) {
        const ig_onnx_tensor *tensor = &model->initializers[i];
        IG_TRY(define(wiring, tensor->name, (ig_onnx_definition){.initializer = tensor}, error));
    }
    for (int i = 0; i < model->input_count; i++) {
        const char *name = model->inputs[i].name;
        if (!name[0]) return IG_FAIL(error, INGOT_INVALID_FILE, "input %d has no name", i);
        int number = ig_names_find(&wiring->names, name);
        if (number < 0 || !wiring->definitions[number].initializer)
            IG_TRY(define(wiring, name, (ig_onnx_definition){0}, error));
    }
    for (int i = 0; i < model->node_count; i++) {
        const ig_onnx_node *node = &model->nodes[i];
        for (int k = 0; k < node->output_count; k++)
            IG_TRY(define(wiring, node->outputs[k], (ig_onnx_definition){.node = node}, error));
    }
    return INGOT_OK;
}

static bool want(const ig_onnx_wiring *wiring, const char *name)
{
    ig_onnx_definition *definition = ig_onnx_definition_of(wiring, name);
    if (definition) definition->wanted = true;
    return definition != NULL;
}

static ingot_status mark_wanted(const ig_onnx_model *model, const ig_onnx_wiring *wiring,
                                ingot_error *error)
{
    for (int i = 0; i < model->node_count; i++) {
        const ig_onnx_node *node = &model->nodes[i];
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k][0] && !want(wiring, node->inputs[k]))
                return IG_FAIL(error, INGOT_INVALID_FILE,
                               "node '%s' (%s) reads tensor '%s', which nothing defines",
                               node->name, node->op_type, node->inputs[k]);
    }
    for (int i = 0; i < model->output_count; i++)
        if (!want(wiring, model->outputs[i].name))
            return IG_FAIL(error, INGOT_INVALID_FILE, "nothing defines output '%s'",
                           model->outputs[i].name);
    return INGOT_OK;
}

typedef struct {
    enum { UNSEEN, OPEN, PLACED } state;
    int next_input;
    int waiting; /* the node that needs this one, or -1 */
} visit;

/* Depth first, with the stack threaded through the visits. */
static ingot_status place(const ig_onnx_model *model, ig_onnx_wiring *wiring, visit *visits,
                          int root, int *placed, ingot_error *error)
{
    visits[root] = (visit){OPEN, 0, -1};
    for (int at = root; at >= 0;) {
        const ig_onnx_node *node = &model->nodes[at];
        if (visits[at].next_input == node->input_count) {
            visits[at].state = PLACED;
            wiring->order[(*placed)++] = node;
            at = visits[at].waiting;
            continue;
        }
        const ig_onnx_definition *input =
            ig_onnx_definition_of(wiring, node->inputs[visits[at].next_input++]);
        if (!input || !input->node) continue;
        int producer = (int)(input->node - model->nodes);
        if (visits[producer].state == OPEN)
            return IG_FAIL(error, INGOT_INVALID_FILE,
                           "the graph has a cycle: node '%s' (%s) depends on its own output",
                           node->name, node->op_type);
        if (visits[producer].state == PLACED) continue;
        visits[producer] = (visit){OPEN, 0, at};
        at = producer;
    }
    return INGOT_OK;
}

ingot_status ig_onnx_wire(const ig_onnx_model *model, ig_arena *arena, ig_onnx_wiring *wiring,
                          ingot_error *error)
{
    size_t count = (size_t)model->initializer_count + (size_t)model->input_count;
    for (int i = 0; i < model->node_count; i++) count += (size_t)model->nodes[i].output_count;
    wiring->definitions = IG_ARENA_NEW(arena, ig_onnx_definition, count);
    wiring->order = IG_ARENA_NEW(arena, const ig_onnx_node *, (size_t)model->node_count);
    visit *visits = IG_ARENA_NEW(arena, visit, (size_t)model->node_count);
    if (!wiring->definitions || !wiring->order || !visits ||
        !ig_names_init(&wiring->names, arena, count))
        return IG_NO_MEMORY(error);
    IG_TRY(define_all(model, wiring, error));
    IG_TRY(mark_wanted(model, wiring, error));
    for (int i = 0, placed = 0; i < model->node_count; i++)
        if (visits[i].state == UNSEEN) IG_TRY(place(model, wiring, visits, i, &placed, error));
    return INGOT_OK;
}
