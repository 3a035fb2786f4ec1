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
    ig_onnx_node *nodes;
    int node_count, call_count;
    size_t spent;
} inliner;

typedef struct {
    const ig_onnx_node *node;
    const ig_onnx_function *function;
    const ig_names *inputs;
    char suffix[16]; /* tells its tensors from those of other calls, whose names may be the same */
} call;

/* NULL, with the error set, on failure. */
static void *allocate(inliner *in, size_t count, size_t size)
{
    in->spent += count * size;
    if (in->spent > MAX_EXPANDED_BYTES) {
        ig_error_set(in->error, INGOT_UNSUPPORTED,
                     "the model's functions expand to more than %d MiB of nodes",
                     MAX_EXPANDED_BYTES >> 20);
        return NULL;
    }
    void *memory = ig_arena_array(in->arena, count, size);
    if (!memory) ig_error_set(in->error, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

static ingot_status failure(const inliner *in)
{
    return in->spent > MAX_EXPANDED_BYTES ? INGOT_UNSUPPORTED : INGOT_OUT_OF_MEMORY;
}

/* first, the separator, second and third. */
static ingot_status join(inliner *in, const char *first, char separator, const char *second,
                         const char *third, const char **out)
{
    size_t size = strlen(first) + strlen(second) + strlen(third) + 2;
    char *text = allocate(in, size, 1);
    if (!text) return failure(in);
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

/* The function's tensors by their names in the model. */
static ingot_status rename_tensors(inliner *in, const call *c, const char ***names, int count)
{
    const char **own = *names, **renamed = allocate(in, (size_t)count, sizeof *renamed);
    if (!renamed) return failure(in);
    for (int i = 0; i < count; i++) {
        int input = ig_names_find(c->inputs, own[i]);
        if (input >= 0)
            renamed[i] = input < c->node->input_count ? c->node->inputs[input] : "";
        else if (own[i][0])
            IG_TRY(join(in, c->node->name, '/', own[i], c->suffix, &renamed[i]));
        else
            renamed[i] = "";
    }
    *names = renamed;
    return INGOT_OK;
}

static const ig_onnx_attribute *attribute_of(const ig_onnx_node *node, const char *name)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

/* A reference takes the call's attribute, or the function's default, or is left out. */
static ingot_status resolve_attributes(inliner *in, const call *c, ig_onnx_node *node)
{
    ig_onnx_attribute *resolved = allocate(in, (size_t)node->attribute_count, sizeof *resolved);
    if (!resolved) return failure(in);
    int count = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        const ig_onnx_attribute *own = &node->attributes[i], *source = own;
        if (own->reference[0]) source = attribute_of(c->node, own->reference);
        if (!source) source = attribute_of(&c->function->head, own->reference);
        if (!source) continue;
        resolved[count] = *source;
        resolved[count++].name = own->name;
    }
    node->attributes = resolved;
    node->attribute_count = count;
    return INGOT_OK;
}

static ingot_status keep(inliner *in, const ig_onnx_node *node)
{
    in->spent += sizeof *node;
    ig_onnx_node *nodes = ig_arena_grow(in->arena, in->nodes, in->node_count, sizeof *nodes);
    if (!nodes) return IG_NO_MEMORY(in->error);
    in->nodes = nodes;
    nodes[in->node_count++] = *node;
    return INGOT_OK;
}

/* Through Identity nodes, since a function may give an input back, or one tensor twice. */
static ingot_status give_results(inliner *in, const call *c)
{
    const char **results = c->function->head.outputs;
    IG_TRY(rename_tensors(in, c, &results, c->node->output_count));
    for (int i = 0; i < c->node->output_count; i++) {
        ig_onnx_node copy = {.name = c->node->name,
                             .op_type = "Identity",
                             .domain = "",
                             .overload = "",
                             .inputs = &results[i],
                             .outputs = &c->node->outputs[i],
                             .input_count = 1,
                             .output_count = 1};
        if (copy.outputs[0][0]) IG_TRY(keep(in, &copy));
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
    if (depth == IG_MAX_NESTING)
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

static ingot_status add_node(inliner *in, const ig_onnx_node *node, int depth)
{
    if (ig_onnx_operator_of(node)) return keep(in, node);
    const char *key;
    IG_TRY(key_of(in, node->domain, node->op_type, node->overload, &key));
    int number = ig_names_find(&in->keys, key);
    if (number < 0) return keep(in, node);
    IG_TRY(check_call(in, node, number, depth));
    function_state *state = &in->states[number];
    call c = {.node = node, .function = &in->model->functions[number], .inputs = &state->inputs};
    snprintf(c.suffix, sizeof c.suffix, "#%d", ++in->call_count);
    state->is_open = true;
    for (int i = 0; i < c.function->node_count; i++) {
        ig_onnx_node inner = c.function->nodes[i];
        inner.opset = c.function->opset;
        IG_TRY(join(in, node->name, '/', inner.name, "", &inner.name));
        IG_TRY(rename_tensors(in, &c, &inner.inputs, inner.input_count));
        IG_TRY(rename_tensors(in, &c, &inner.outputs, inner.output_count));
        IG_TRY(resolve_attributes(in, &c, &inner));
        IG_TRY(add_node(in, &inner, depth + 1));
    }
    state->is_open = false;
    return give_results(in, &c);
}

ingot_status ig_onnx_inline_functions(ig_onnx_model *model, ig_arena *arena, ingot_error *error)
{
    size_t count = (size_t)model->function_count;
    if (count == 0) return INGOT_OK;
    inliner in = {.model = model, .arena = arena, .error = error};
    in.states = IG_ARENA_NEW(arena, function_state, count);
    if (!in.states || !ig_names_init(&in.keys, arena, count)) return IG_NO_MEMORY(error);
    for (int i = 0; i < model->function_count; i++) IG_TRY(index_function(&in, i));
    for (int i = 0; i < model->node_count; i++) IG_TRY(add_node(&in, &model->nodes[i], 0));
    model->nodes = in.nodes;
    model->node_count = in.node_count;
    /* A model that only calls functions need not import the default domain itself. */
    for (int i = 0; i < model->node_count && model->opset == 0; i++)
        model->opset = model->nodes[i].opset;
    return INGOT_OK;
}
