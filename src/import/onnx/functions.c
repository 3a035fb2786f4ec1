#include "import/onnx/functions.h"

#include "import/onnx/operators.h"

#include <stdio.h>
#include <string.h>

/* Calls within calls multiply, so a small file could fill any memory. */
enum { MAX_EXPANDED_BYTES = 1 << 28 };

typedef struct {
    ig_names inputs;
    bool is_open; /* a call of it is being inlined */
} function_state;

typedef struct {
    const ig_onnx_model *model;
    ig_arena *arena;
    ingot_error *error;
    ig_names keys; /* numbered as the model's functions */
    function_state *states;
    int call_count;
    int64_t opset; /* of the last function that was called */
    size_t spent;
} inliner;

typedef struct {
    const ig_onnx_node *node;
    const ig_onnx_function *function;
    const ig_names *inputs;
    char suffix[16]; /* tells its tensors from those of other calls, whose names may be the same */
} call;

/* The subgraphs of a function that lie around a node. */
typedef struct nest {
    const ig_onnx_graph *graph;
    const struct nest *outer;
} nest;

/* Counts memory, and searches as if they took it. */
static ingot_status spend(inliner *in, size_t bytes)
{
    in->spent += bytes;
    if (in->spent <= MAX_EXPANDED_BYTES) return INGOT_OK;
    return IG_FAIL(in->error, INGOT_UNSUPPORTED,
                   "the model's functions expand to more than %d MiB of nodes",
                   MAX_EXPANDED_BYTES >> 20);
}

/* first, the separator, second and third. */
static ingot_status join(inliner *in, const char *first, char separator, const char *second,
                         const char *third, const char **out)
{
    size_t size = strlen(first) + strlen(second) + strlen(third) + 2;
    IG_TRY(spend(in, size));
    char *text = ig_arena_array(in->arena, size, 1);
    if (!text) return IG_NO_MEMORY(in->error);
    snprintf(text, size, "%s%c%s%s", first, separator, second, third);
    *out = text;
    return INGOT_OK;
}

static ingot_status key_of(inliner *in, const char *domain, const char *name, const char *overload,
                           const char **key)
{
    IG_TRY(join(in, domain, '\n', name, "\n", key));
    return overload[0] ? join(in, *key, '\n', overload, "", key) : INGOT_OK;
}

static ingot_status index_function(inliner *in, int number)
{
    const ig_onnx_function *function = &in->model->functions[number];
    const ig_onnx_node *head = &function->head;
    const char *key;
    IG_TRY(key_of(in, head->domain, head->op_type, head->overload, &key));
    if (ig_names_intern(&in->keys, key) != number)
        return IG_FAIL(in->error, INGOT_INVALID_FILE, "function '%s' is defined twice",
                       head->op_type);
    ig_names *inputs = &in->states[number].inputs;
    if (!ig_names_init(inputs, in->arena, (size_t)head->input_count))
        return IG_NO_MEMORY(in->error);
    for (int i = 0; i < head->input_count; i++)
        if (ig_names_intern(inputs, head->inputs[i]) != i)
            return IG_FAIL(in->error, INGOT_INVALID_FILE, "function '%s' has two inputs named '%s'",
                           head->op_type, head->inputs[i]);
    return INGOT_OK;
}

static ingot_status duplicate(inliner *in, void *array, int count, size_t size)
{
    IG_TRY(spend(in, (size_t)count * size));
    void *old, *copy = ig_arena_array(in->arena, (size_t)count, size);
    if (!copy) return IG_NO_MEMORY(in->error);
    memcpy(&old, array, sizeof old);
    if (count) memcpy(copy, old, (size_t)count * size);
    memcpy(array, &copy, sizeof copy);
    return INGOT_OK;
}

/* Points `array` at a copy of its items. */
#define DUPLICATE(in, array, count) duplicate(in, (void *)&(array), count, sizeof *(array))

static bool is_shadowed(inliner *in, const nest *within, const char *name)
{
    for (; within; within = within->outer) {
        const ig_onnx_graph *graph = within->graph;
        in->spent += (size_t)graph->input_count + (size_t)graph->initializer_count;
        for (int i = 0; i < graph->input_count; i++)
            if (strcmp(graph->inputs[i].name, name) == 0) return true;
        for (int i = 0; i < graph->initializer_count; i++)
            if (strcmp(graph->initializers[i].name, name) == 0) return true;
    }
    return false;
}

/* Turns a name of the function's into the model's. */
static ingot_status rename_tensor(inliner *in, const call *c, const nest *within, const char **name)
{
    int input = ig_names_find(c->inputs, *name);
    if (input >= 0 && !is_shadowed(in, within, *name))
        *name = input < c->node->input_count ? c->node->inputs[input] : "";
    else if (**name)
        IG_TRY(join(in, c->node->name, '/', *name, c->suffix, name));
    return spend(in, 0);
}

static ingot_status rename_tensors(inliner *in, const call *c, const nest *within,
                                   const char ***names, int count)
{
    IG_TRY(DUPLICATE(in, *names, count));
    for (int i = 0; i < count; i++) IG_TRY(rename_tensor(in, c, within, &(*names)[i]));
    return INGOT_OK;
}

static ingot_status adapt_node(inliner *in, const call *c, const nest *within, ig_onnx_node *node);

/* Points `graph` at a copy that belongs to the call. */
static ingot_status adapt_graph(inliner *in, const call *c, const nest *outer,
                                ig_onnx_graph **graph)
{
    const nest within = {*graph, outer};
    IG_TRY(DUPLICATE(in, *graph, 1));
    ig_onnx_graph *own = *graph;
    IG_TRY(DUPLICATE(in, own->inputs, own->input_count));
    IG_TRY(DUPLICATE(in, own->outputs, own->output_count));
    IG_TRY(DUPLICATE(in, own->initializers, own->initializer_count));
    IG_TRY(DUPLICATE(in, own->nodes, own->node_count));
    for (int i = 0; i < own->input_count; i++)
        IG_TRY(rename_tensor(in, c, &within, &own->inputs[i].name));
    for (int i = 0; i < own->output_count; i++)
        IG_TRY(rename_tensor(in, c, &within, &own->outputs[i].name));
    for (int i = 0; i < own->initializer_count; i++)
        IG_TRY(rename_tensor(in, c, &within, &own->initializers[i].name));
    for (int i = 0; i < own->node_count; i++) IG_TRY(adapt_node(in, c, &within, &own->nodes[i]));
    return INGOT_OK;
}

static const ig_onnx_attribute *attribute_of(const ig_onnx_node *node, const char *name)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

/* A reference takes the call's attribute, or the function's default, or is left out. */
static ingot_status resolve_attributes(inliner *in, const call *c, const nest *within,
                                       ig_onnx_node *node)
{
    IG_TRY(DUPLICATE(in, node->attributes, node->attribute_count));
    int count = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        const ig_onnx_attribute own = node->attributes[i], *source = &own;
        if (own.reference[0]) {
            IG_TRY(spend(in, (size_t)c->node->attribute_count +
                                 (size_t)c->function->head.attribute_count));
            source = attribute_of(c->node, own.reference);
        }
        if (!source) source = attribute_of(&c->function->head, own.reference);
        if (!source) continue;
        ig_onnx_attribute *resolved = &node->attributes[count++];
        *resolved = *source;
        resolved->name = own.name;
        /* A graph that the call gives has the caller's names already. */
        if (source == &own && own.graph) IG_TRY(adapt_graph(in, c, within, &resolved->graph));
    }
    node->attribute_count = count;
    return INGOT_OK;
}

static ingot_status adapt_node(inliner *in, const call *c, const nest *within, ig_onnx_node *node)
{
    node->opset = c->function->opset;
    IG_TRY(join(in, c->node->name, '/', node->name, "", &node->name));
    IG_TRY(rename_tensors(in, c, within, &node->inputs, node->input_count));
    IG_TRY(rename_tensors(in, c, within, &node->outputs, node->output_count));
    return resolve_attributes(in, c, within, node);
}

static ingot_status keep(inliner *in, ig_onnx_graph *into, const ig_onnx_node *node)
{
    IG_TRY(spend(in, sizeof *node + sizeof(ig_onnx_tensor) * (size_t)node->output_count));
    ig_onnx_node *nodes = ig_arena_grow(in->arena, into->nodes, into->node_count, sizeof *nodes);
    if (!nodes) return IG_NO_MEMORY(in->error);
    into->nodes = nodes;
    nodes[into->node_count++] = *node;
    return INGOT_OK;
}

/* Through Identity nodes, since a function may give an input back, or one tensor twice. */
static ingot_status give_results(inliner *in, const call *c, ig_onnx_graph *into)
{
    const char **results = c->function->head.outputs;
    IG_TRY(rename_tensors(in, c, NULL, &results, c->node->output_count));
    for (int i = 0; i < c->node->output_count; i++) {
        ig_onnx_node copy = {.name = c->node->name,
                             .op_type = "Identity",
                             .domain = "",
                             .overload = "",
                             .inputs = &results[i],
                             .outputs = &c->node->outputs[i],
                             .input_count = 1,
                             .output_count = 1,
                             .opset = c->function->opset};
        if (copy.outputs[0][0]) IG_TRY(keep(in, into, &copy));
    }
    return INGOT_OK;
}

static ingot_status check_call(const inliner *in, const ig_onnx_node *node, int number, int depth)
{
    const ig_onnx_node *head = &in->model->functions[number].head;
    if (in->states[number].is_open)
        return IG_FAIL(in->error, INGOT_INVALID_FILE,
                       "function '%s' calls itself, which ONNX forbids, at node '%s'",
                       node->op_type, node->name);
    if (depth >= IG_MAX_NESTING)
        return IG_FAIL(in->error, INGOT_UNSUPPORTED,
                       "functions are nested more than %d deep, at node '%s' (%s)", IG_MAX_NESTING,
                       node->name, node->op_type);
    if (node->input_count > head->input_count || node->output_count > head->output_count)
        return IG_FAIL(in->error, INGOT_INVALID_FILE,
                       "node '%s' (%s) has %d inputs and %d outputs, and its function %d and %d",
                       node->name, node->op_type, node->input_count, node->output_count,
                       head->input_count, head->output_count);
    return INGOT_OK;
}

static ingot_status expand_graph(inliner *in, ig_onnx_graph *graph, int depth);

/* Each use of a graph gets a copy of its own, since its names are looked up where it stands. */
static ingot_status expand_subgraphs(inliner *in, ig_onnx_node *node, int depth)
{
    for (int i = 0, copies = 0; i < node->attribute_count; i++) {
        if (!node->attributes[i].graph) continue;
        if (depth >= IG_MAX_NESTING)
            return IG_FAIL(in->error, INGOT_UNSUPPORTED,
                           "functions, branches and loops are nested more than %d deep, at node "
                           "'%s' (%s)",
                           IG_MAX_NESTING, node->name, node->op_type);
        if (copies++ == 0) IG_TRY(DUPLICATE(in, node->attributes, node->attribute_count));
        IG_TRY(DUPLICATE(in, node->attributes[i].graph, 1));
        IG_TRY(expand_graph(in, node->attributes[i].graph, depth + 1));
    }
    return INGOT_OK;
}

static ingot_status add_node(inliner *in, ig_onnx_graph *into, ig_onnx_node node, int depth)
{
    IG_TRY(expand_subgraphs(in, &node, depth));
    if (ig_onnx_operator_of(&node)) return keep(in, into, &node);
    const char *key;
    IG_TRY(key_of(in, node.domain, node.op_type, node.overload, &key));
    int number = ig_names_find(&in->keys, key);
    if (number < 0) return keep(in, into, &node);
    IG_TRY(check_call(in, &node, number, depth));
    function_state *state = &in->states[number];
    call c = {.node = &node, .function = &in->model->functions[number], .inputs = &state->inputs};
    snprintf(c.suffix, sizeof c.suffix, "#%d", ++in->call_count);
    if (c.function->opset) in->opset = c.function->opset;
    state->is_open = true;
    for (int i = 0; i < c.function->node_count; i++) {
        ig_onnx_node inner = c.function->nodes[i];
        IG_TRY(adapt_node(in, &c, NULL, &inner));
        IG_TRY(add_node(in, into, inner, depth + 1));
    }
    state->is_open = false;
    return give_results(in, &c, into);
}

static ingot_status expand_graph(inliner *in, ig_onnx_graph *graph, int depth)
{
    const ig_onnx_graph old = *graph;
    graph->nodes = NULL;
    graph->node_count = 0;
    /* Wiring it takes memory for each of its names. */
    in->spent += sizeof(ig_onnx_tensor) * ((size_t)old.input_count + (size_t)old.output_count +
                                           (size_t)old.initializer_count);
    for (int i = 0; i < old.node_count; i++) IG_TRY(add_node(in, graph, old.nodes[i], depth));
    return INGOT_OK;
}

ingot_status ig_onnx_inline_functions(ig_onnx_model *model, ig_arena *arena, ingot_error *error)
{
    size_t count = (size_t)model->function_count;
    if (count == 0) return INGOT_OK;
    inliner in = {.model = model, .arena = arena, .error = error};
    in.states = IG_ARENA_NEW(arena, function_state, count);
    if (!in.states || !ig_names_init(&in.keys, arena, count)) return IG_NO_MEMORY(error);
    for (int i = 0; i < model->function_count; i++) IG_TRY(index_function(&in, i));
    IG_TRY(expand_graph(&in, &model->graph, 0));
    /* A model that only calls functions need not import the default domain itself. */
    if (model->opset == 0) model->opset = in.opset;
    return INGOT_OK;
}
