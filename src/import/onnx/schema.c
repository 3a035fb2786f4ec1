#include "import/onnx/schema.h"

#include "graph/graph.h"

#include <limits.h>
#include <string.h>

/* Field numbers. */
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14, MODEL_FUNCTION = 25 };
enum { FUNCTION_NODE = 7, FUNCTION_OPSET = 9 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { GRAPH_NODE = 1, GRAPH_TENSOR = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE = 15 };
enum { ATTR_NAME = 1, ATTR_F, ATTR_I, ATTR_S, ATTR_T, ATTR_FLOATS = 7, ATTR_INTS, ATTR_TYPE = 20 };
enum { ATTR_G = 6, ATTR_STRINGS = 9, ATTR_REFERENCE = 21, ATTR_SPARSE };
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_EXTERNAL = 13, TENSOR_LOCATION };
enum { PORT_NAME = 1, PORT_TYPE = 2, TYPE_TENSOR = 1, TYPE_DENOTATION = 6 };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_SIZE = 1, DIM_NAME = 2 };

/* A function's head has the fields of a node, under other numbers. */
typedef struct {
    uint32_t input, output, name, op_type, attribute, domain, overload;
} node_fields;

static const node_fields NODE = {
    .input = 1, .output = 2, .name = 3, .op_type = 4, .attribute = 5, .domain = 7, .overload = 8};
static const node_fields FUNCTION_HEAD = {
    .input = 4, .output = 5, .op_type = 1, .attribute = 11, .domain = 10, .overload = 13};

typedef struct {
    ig_arena *arena;
    bool out_of_memory, too_deep;
    int depth; /* of graphs within graphs */
    size_t tensor_count;
} reader;

/* Running out of memory also counts as a fault, which ends every loop over fields. */
static void *checked(reader *r, ig_wire where, void *memory)
{
    if (memory) return memory;
    r->out_of_memory = true;
    ig_wire_reject(where);
    return NULL;
}

static void *allocate(reader *r, ig_wire where, size_t count, size_t size)
{
    return checked(r, where, count <= INT_MAX / 4 ? ig_arena_array(r->arena, count, size) : NULL);
}

/* Room for each occurrence of a field. */
#define ROOM_FOR(r, message, number, type)                                                         \
    ((type *)allocate(r, message, ig_wire_count(message, number), sizeof(type)))

static const char *read_text(reader *r, const ig_field *field)
{
    ig_wire text = ig_field_bytes(field);
    const char *copy =
        checked(r, text, ig_arena_string(r->arena, (const char *)text.at, ig_wire_size(text)));
    return copy ? copy : "";
}

/* With a NUL inside, two names could be taken for one. */
static const char *read_name(reader *r, const ig_field *field)
{
    const char *name = read_text(r, field);
    if (strlen(name) != ig_wire_size(field->payload)) ig_wire_reject(field->payload);
    return name;
}

static const char *read_domain(reader *r, const ig_field *field)
{
    const char *domain = read_name(r, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static void *read_numbers(reader *r, ig_wire message, uint32_t number, ig_wire_type type,
                          int *count)
{
    size_t size = type == IG_WIRE_FIXED32 ? sizeof(float) : sizeof(int64_t);
    ig_repeated numbers = ig_repeated_in(message, number, type);
    char *items = allocate(r, message, ig_repeated_count(numbers), size);
    for (uint64_t bits; items && ig_repeated_next(&numbers, &bits);)
        memcpy(items + size * (size_t)(*count)++, &bits, size);
    return items;
}

static ig_onnx_entry read_entry(reader *r, ig_wire message)
{
    ig_onnx_entry entry = {"", ""};
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == ENTRY_KEY) entry.key = read_text(r, &field);
        if (field.number == ENTRY_VALUE) entry.value = read_text(r, &field);
    }
    return entry;
}

static ig_onnx_tensor read_tensor(reader *r, ig_wire message)
{
    ig_onnx_tensor tensor = {.name = "", .message = message};
    r->tensor_count++;
    tensor.dims = read_numbers(r, message, TENSOR_DIMS, IG_WIRE_VARINT, &tensor.rank);
    tensor.external_data = ROOM_FOR(r, message, TENSOR_EXTERNAL, ig_onnx_entry);
    for (ig_field field; tensor.external_data && ig_wire_next(&message, &field);) {
        switch (field.number) {
        case TENSOR_TYPE: tensor.data_type = ig_field_integer(&field); break;
        case TENSOR_NAME: tensor.name = read_name(r, &field); break;
        case TENSOR_LOCATION: tensor.external = ig_field_integer(&field) == 1; break;
        case TENSOR_EXTERNAL:
            tensor.external_data[tensor.external_data_count++] =
                read_entry(r, ig_field_bytes(&field));
            break;
        default: break;
        }
    }
    return tensor;
}

static ig_onnx_tensor read_sparse_tensor(reader *r, ig_wire message)
{
    ig_onnx_tensor tensor = {.name = ""}, *parts = allocate(r, message, 2, sizeof *parts);
    tensor.dims = read_numbers(r, message, SPARSE_DIMS, IG_WIRE_VARINT, &tensor.rank);
    for (ig_field field; parts && ig_wire_next(&message, &field);)
        if (field.number == SPARSE_VALUES || field.number == SPARSE_INDICES)
            parts[field.number - SPARSE_VALUES] = read_tensor(r, ig_field_bytes(&field));
    if (!parts || !parts[0].name || !parts[1].name) {
        ig_wire_reject(message);
        return tensor;
    }
    tensor.name = parts[1].name = parts[0].name;
    tensor.data_type = parts[0].data_type;
    tensor.sparse = parts;
    return tensor;
}

static void read_graph(reader *r, ig_wire message, ig_onnx_graph *graph);

static ig_onnx_graph *read_subgraph(reader *r, ig_wire message)
{
    if (r->depth == IG_MAX_NESTING) {
        r->too_deep = true;
        return NULL;
    }
    ig_onnx_graph *graph = allocate(r, message, 1, sizeof *graph);
    r->depth++;
    if (graph) read_graph(r, message, graph);
    r->depth--;
    return graph;
}

static ig_onnx_attribute read_attribute(reader *r, ig_wire message)
{
    ig_onnx_attribute a = {.name = "", .reference = "", .string = ""};
    a.reals = read_numbers(r, message, ATTR_FLOATS, IG_WIRE_FIXED32, &a.real_count);
    a.integers = read_numbers(r, message, ATTR_INTS, IG_WIRE_VARINT, &a.integer_count);
    a.strings = ROOM_FOR(r, message, ATTR_STRINGS, const char *);
    for (ig_field field; ig_wire_next(&message, &field);) {
        switch (field.number) {
        case ATTR_NAME: a.name = read_name(r, &field); break;
        case ATTR_REFERENCE: a.reference = read_name(r, &field); break;
        case ATTR_TYPE: a.type = ig_field_integer(&field); break;
        case ATTR_F: a.real = ig_field_float(&field); break;
        case ATTR_I: a.integer = ig_field_integer(&field); break;
        case ATTR_S: a.string = read_text(r, &field); break;
        case ATTR_STRINGS:
            if (a.strings) a.strings[a.string_count++] = read_text(r, &field);
            break;
        case ATTR_G: a.graph = read_subgraph(r, ig_field_bytes(&field)); break;
        case ATTR_T:
        case ATTR_SPARSE:
            a.tensor = allocate(r, message, 1, sizeof *a.tensor);
            if (!a.tensor) break;
            *a.tensor = field.number == ATTR_T ? read_tensor(r, ig_field_bytes(&field))
                                               : read_sparse_tensor(r, ig_field_bytes(&field));
            break;
        default: break;
        }
    }
    /* Lowerings see no difference between sparse and dense. */
    if (a.tensor && a.tensor->sparse) a.type = IG_ONNX_TENSOR;
    if (strcmp(a.name, "sparse_value") == 0) a.name = "value";
    return a;
}

static ig_onnx_node read_node(reader *r, ig_wire message, const node_fields *is)
{
    ig_onnx_node node = {.name = "", .op_type = "", .domain = "", .overload = ""};
    node.inputs = ROOM_FOR(r, message, is->input, const char *);
    node.outputs = ROOM_FOR(r, message, is->output, const char *);
    node.attributes = ROOM_FOR(r, message, is->attribute, ig_onnx_attribute);
    if (!node.inputs || !node.outputs || !node.attributes) return node;
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == is->input) node.inputs[node.input_count++] = read_name(r, &field);
        if (field.number == is->output) node.outputs[node.output_count++] = read_name(r, &field);
        if (field.number == is->name) node.name = read_text(r, &field);
        if (field.number == is->op_type) node.op_type = read_name(r, &field);
        if (field.number == is->domain) node.domain = read_domain(r, &field);
        if (field.number == is->overload) node.overload = read_name(r, &field);
        if (field.number == is->attribute)
            node.attributes[node.attribute_count++] = read_attribute(r, ig_field_bytes(&field));
    }
    /* An unnamed node goes by its first output, which a viewer can search for. */
    for (int i = 0; i < node.output_count && !node.name[0]; i++) node.name = node.outputs[i];
    return node;
}

static ig_onnx_dimension read_dimension(reader *r, ig_wire message)
{
    ig_onnx_dimension dim = {.name = ""};
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == DIM_SIZE) dim.size = ig_field_integer(&field);
        if (field.number == DIM_NAME) dim.name = read_name(r, &field);
    }
    return dim;
}

static void read_shape(reader *r, ig_wire message, ig_onnx_port *port)
{
    port->has_shape = true;
    port->rank = 0;
    port->dims = ROOM_FOR(r, message, SHAPE_DIM, ig_onnx_dimension);
    for (ig_field field; port->dims && ig_wire_next(&message, &field);)
        if (field.number == SHAPE_DIM)
            port->dims[port->rank++] = read_dimension(r, ig_field_bytes(&field));
}

static void read_type(reader *r, ig_wire message, ig_onnx_port *port)
{
    for (ig_field kind; ig_wire_next(&message, &kind);) {
        if (kind.number == TYPE_DENOTATION) continue;
        port->is_tensor = kind.number == TYPE_TENSOR;
        ig_wire type = ig_field_bytes(&kind);
        for (ig_field field; port->is_tensor && ig_wire_next(&type, &field);) {
            if (field.number == TENSOR_TYPE_ELEMENT) port->data_type = ig_field_integer(&field);
            if (field.number == TENSOR_TYPE_SHAPE) read_shape(r, ig_field_bytes(&field), port);
        }
    }
}

static ig_onnx_port read_port(reader *r, ig_wire message)
{
    ig_onnx_port port = {.name = "", .is_tensor = true};
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == PORT_NAME) port.name = read_name(r, &field);
        if (field.number == PORT_TYPE) read_type(r, ig_field_bytes(&field), &port);
    }
    return port;
}

static void read_graph(reader *r, ig_wire message, ig_onnx_graph *graph)
{
    graph->nodes = ROOM_FOR(r, message, GRAPH_NODE, ig_onnx_node);
    size_t tensors = ig_wire_count(message, GRAPH_TENSOR) + ig_wire_count(message, GRAPH_SPARSE);
    graph->initializers = allocate(r, message, tensors, sizeof *graph->initializers);
    graph->inputs = ROOM_FOR(r, message, GRAPH_INPUT, ig_onnx_port);
    graph->outputs = ROOM_FOR(r, message, GRAPH_OUTPUT, ig_onnx_port);
    if (!graph->nodes || !graph->initializers || !graph->inputs || !graph->outputs) return;
    for (ig_field field; ig_wire_next(&message, &field);) {
        switch (field.number) {
        case GRAPH_NODE:
            graph->nodes[graph->node_count++] = read_node(r, ig_field_bytes(&field), &NODE);
            break;
        case GRAPH_INPUT:
            graph->inputs[graph->input_count++] = read_port(r, ig_field_bytes(&field));
            break;
        case GRAPH_OUTPUT:
            graph->outputs[graph->output_count++] = read_port(r, ig_field_bytes(&field));
            break;
        case GRAPH_TENSOR:
            graph->initializers[graph->initializer_count++] =
                read_tensor(r, ig_field_bytes(&field));
            break;
        case GRAPH_SPARSE:
            graph->initializers[graph->initializer_count++] =
                read_sparse_tensor(r, ig_field_bytes(&field));
            break;
        default: break;
        }
    }
}

static void read_opset(reader *r, ig_wire message, int64_t *opset)
{
    const char *domain = "";
    int64_t version = 0;
    for (ig_field field; ig_wire_next(&message, &field);) {
        if (field.number == OPSET_DOMAIN) domain = read_domain(r, &field);
        if (field.number == OPSET_VERSION) version = ig_field_integer(&field);
    }
    if (!domain[0]) *opset = version;
}

static ig_onnx_function read_function(reader *r, ig_wire message)
{
    ig_onnx_function f = {.head = read_node(r, message, &FUNCTION_HEAD)};
    f.nodes = ROOM_FOR(r, message, FUNCTION_NODE, ig_onnx_node);
    for (ig_field field; f.nodes && ig_wire_next(&message, &field);) {
        if (field.number == FUNCTION_OPSET) read_opset(r, ig_field_bytes(&field), &f.opset);
        if (field.number == FUNCTION_NODE)
            f.nodes[f.node_count++] = read_node(r, ig_field_bytes(&field), &NODE);
    }
    return f;
}

static void read_model(reader *r, ig_wire message, ig_onnx_model *model)
{
    model->metadata = ROOM_FOR(r, message, MODEL_METADATA, ig_onnx_entry);
    model->functions = ROOM_FOR(r, message, MODEL_FUNCTION, ig_onnx_function);
    for (ig_field field; model->metadata && model->functions && ig_wire_next(&message, &field);) {
        switch (field.number) {
        case MODEL_GRAPH:
            if (model->graph.nodes)
                ig_wire_reject(field.payload); /* a second graph */
            else
                read_graph(r, ig_field_bytes(&field), &model->graph);
            break;
        case MODEL_OPSET: read_opset(r, ig_field_bytes(&field), &model->opset); break;
        case MODEL_FUNCTION:
            model->functions[model->function_count++] = read_function(r, ig_field_bytes(&field));
            break;
        case MODEL_METADATA:
            model->metadata[model->metadata_count++] = read_entry(r, ig_field_bytes(&field));
            break;
        default: break;
        }
    }
}

#define FETCH_AGAIN "; download or export it again"

ingot_status ig_onnx_read_model(const uint8_t *bytes, size_t size, ig_arena *arena,
                                ig_onnx_model *model, ingot_error *error)
{
    ig_wire message = ig_wire_over(bytes, size, &model->fault);
    size_t opset_count = ig_wire_count(message, MODEL_OPSET);
    if (model->fault.overrun)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the ONNX model is truncated: it ends after %zu bytes, in the middle of a "
                       "field" FETCH_AGAIN,
                       size);
    reader r = {.arena = arena};
    read_model(&r, message, model);
    if (r.out_of_memory) return IG_NO_MEMORY(error);
    model->tensor_count = r.tensor_count;
    if (r.too_deep)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "branches and loops are nested more than %d deep",
                       IG_MAX_NESTING);
    if (model->fault.at)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the ONNX model is damaged near byte %td" FETCH_AGAIN,
                       model->fault.at - bytes);
    if (!model->graph.nodes || opset_count == 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the ONNX model is truncated or damaged: it has no %s" FETCH_AGAIN,
                       model->graph.nodes ? "opset_import" : "graph");
    return INGOT_OK;
}

size_t ig_onnx_list_nodes(const ig_onnx_graph *graph, ig_onnx_node **nodes)
{
    size_t count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        ig_onnx_node *node = &graph->nodes[i];
        if (nodes) nodes[count] = node;
        count++;
        for (int k = 0; k < node->attribute_count; k++)
            if (node->attributes[k].graph)
                count +=
                    ig_onnx_list_nodes(node->attributes[k].graph, nodes ? nodes + count : NULL);
    }
    return count;
}
