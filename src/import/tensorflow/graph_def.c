#include "import/tensorflow/graph_def.h"

#include "import/onnx/names.h"
#include "import/tensorflow/tensorflow.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4, VERSIONS_PRODUCER = 1 };
enum { NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3 };
enum { MAX_NODES = 1 << 24, MAX_INDEX_DIGITS = 6 };

typedef struct {
    ig_arena *arena;
    ig_tf_graph *graph;
    ig_names names;
    ingot_error *error;
} reader;

static bool next_is_bytes(ig_wire *message, uint32_t number, ig_field *field)
{
    return ig_wire_next(message, field) && field->number == number && field->type == IG_WIRE_BYTES;
}

/* Its first field is a node, which starts with a name and an operator. The node's length is not
 * heeded, since the file may be cut short. */
bool ig_is_graph_def(const uint8_t *bytes, size_t size)
{
    size_t start = 1;
    while (start < size && start < 5 && bytes[start] & 0x80) start++;
    if (++start >= size || bytes[0] != (GRAPH_NODE << 3 | IG_WIRE_BYTES)) return false;
    ig_wire_fault fault = {0};
    ig_wire node = ig_wire_over(bytes + start, size - start, &fault);
    ig_field field;
    return next_is_bytes(&node, NODE_NAME, &field) && next_is_bytes(&node, NODE_OP, &field) &&
           ig_wire_size(field.payload) > 0 &&
           (isupper(*field.payload.at) || *field.payload.at == '_');
}

bool ig_tf_is(const ig_tf_node *node, const char *op)
{
    size_t length = strlen(op);
    if (strncmp(node->op, op, length) != 0) return false;
    const char *rest = node->op + length;
    return !rest[0] || (rest[0] == 'V' && isdigit((unsigned char)rest[1]) && !rest[2]);
}

static char *string_of(reader *r, const ig_field *field)
{
    ig_wire text = ig_field_bytes(field);
    if (ig_wire_size(text) && memchr(text.at, 0, ig_wire_size(text))) ig_wire_reject(text);
    return ig_arena_string(r->arena, (const char *)text.at, ig_wire_size(text));
}

static ingot_status read_node(reader *r, ig_wire message, ig_tf_node *node)
{
    *node = (ig_tf_node){.name = "", .op = "", .message = message};
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == NODE_NAME) node->name = string_of(r, &field);
        if (field.number == NODE_OP) node->op = string_of(r, &field);
        if (!node->name || !node->op) return IG_NO_MEMORY(r->error);
    }
    if (!node->name[0] || !node->op[0]) ig_wire_reject(node->message);
    if (message.fault->at || ig_names_intern(&r->names, node->name) == r->graph->node_count)
        return INGOT_OK;
    return IG_FAIL(r->error, INGOT_INVALID_FILE, "the graph has two nodes named '%s'", node->name);
}

/* From "name" or "name:index", which loses its index. The node is NULL if there is none. */
static ig_tf_edge edge_named(const reader *r, char *name)
{
    ig_tf_edge edge = {0};
    char *colon = strrchr(name, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits && digits <= MAX_INDEX_DIGITS && !colon[1 + digits]) {
        edge.index = (int)strtol(colon + 1, NULL, 10);
        *colon = '\0';
    }
    int number = ig_names_find(&r->names, name);
    if (number >= 0) edge.node = &r->graph->nodes[number];
    return edge;
}

/* A control edge is read once the others are known, since it leads to a Switch by an Identity. */
static ingot_status read_edges(reader *r, ig_tf_node *node, bool control)
{
    ig_wire message = node->message;
    if (!control)
        node->inputs = IG_ARENA_NEW(r->arena, ig_tf_edge, ig_wire_count(message, NODE_INPUT));
    if (!node->inputs) return IG_NO_MEMORY(r->error);
    for (ig_field field; ig_wire_next(&message, &field);) {
        ig_wire text = field.payload;
        if (field.number != NODE_INPUT || control != (ig_wire_size(text) && *text.at == '^'))
            continue;
        char *name = string_of(r, &field);
        if (!name) return IG_NO_MEMORY(r->error);
        ig_tf_edge edge = edge_named(r, name + control);
        if (!edge.node && control) continue; /* tools that strip assertions leave these behind */
        if (!edge.node)
            return IG_FAIL(r->error, INGOT_INVALID_FILE,
                           "node '%s' reads '%s', which the graph lacks; the file may be truncated",
                           node->name, name);
        const ig_tf_node *from = edge.node;
        edge.node->is_awaited = true;
        if (!control)
            node->inputs[node->input_count++] = edge;
        else if (ig_tf_is(from, "Identity") && from->input_count == 1 &&
                 ig_tf_is(from->inputs[0].node, "Switch"))
            node->pivot = from->inputs[0];
    }
    return INGOT_OK;
}

static ingot_status check_whole(const ig_tf_graph *graph, const uint8_t *bytes, ingot_error *error)
{
    if (!graph->fault.at) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_FILE,
                   "the TensorFlow graph is %s at byte %td; download or export it again",
                   graph->fault.overrun ? "truncated or damaged" : "damaged",
                   graph->fault.at - bytes);
}

ingot_status ig_tf_read_graph(const uint8_t *bytes, size_t size, ig_arena *arena,
                              ig_tf_graph *graph, ingot_error *error)
{
    reader r = {.arena = arena, .graph = graph, .error = error};
    ig_wire message = ig_wire_over(bytes, size, &graph->fault);
    size_t count = ig_wire_count(message, GRAPH_NODE);
    IG_TRY(check_whole(graph, bytes, error));
    if (count > MAX_NODES)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "the graph has over %d nodes", MAX_NODES);
    graph->nodes = IG_ARENA_NEW(arena, ig_tf_node, count);
    if (!graph->nodes || !ig_names_init(&r.names, arena, count)) return IG_NO_MEMORY(error);
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == GRAPH_NODE) {
            IG_TRY(read_node(&r, ig_field_bytes(&field), &graph->nodes[graph->node_count]));
            graph->node_count++;
        }
        for (ig_field part; field.number == GRAPH_VERSIONS && ig_wire_next(&field.payload, &part);)
            if (part.number == VERSIONS_PRODUCER) graph->version = ig_field_integer(&part);
    }
    IG_TRY(check_whole(graph, bytes, error));
    for (int control = 0; control < 2; control++)
        for (int i = 0; i < graph->node_count; i++)
            IG_TRY(read_edges(&r, &graph->nodes[i], control));
    return check_whole(graph, bytes, error);
}
