/* The parts of onnx.proto that inference needs. Strings are never NULL unless noted, and tensor
 * data stays in the file. */
#ifndef IG_IMPORT_ONNX_SCHEMA_H
#define IG_IMPORT_ONNX_SCHEMA_H

#include "base/arena.h"
#include "base/error.h"
#include "import/protobuf.h"

typedef struct {
    const char *key, *value;
} ig_onnx_entry;

typedef struct ig_onnx_graph ig_onnx_graph;

typedef struct ig_onnx_tensor {
    const char *name;
    int64_t data_type;
    const int64_t *dims;
    int rank;
    ig_wire message; /* for the fields that hold the elements */
    bool external;
    ig_onnx_entry *external_data;
    int external_data_count;
    const struct ig_onnx_tensor *sparse; /* its values and their indices; NULL if it is dense */
} ig_onnx_tensor;

typedef enum {
    IG_ONNX_FLOAT = 1,
    IG_ONNX_INT = 2,
    IG_ONNX_STRING = 3,
    IG_ONNX_TENSOR = 4,
    IG_ONNX_GRAPH = 5,
    IG_ONNX_FLOATS = 6,
    IG_ONNX_INTS = 7,
    IG_ONNX_STRINGS = 8
} ig_onnx_attribute_type;

typedef struct {
    const char *name;
    const char *reference; /* in a function: the attribute of the call that it stands for */
    int64_t type;
    float real;
    int64_t integer;
    const char *string;
    ig_onnx_tensor *tensor; /* may be NULL */
    ig_onnx_graph *graph;   /* likewise */
    const float *reals;
    const int64_t *integers;
    const char **strings;
    int real_count, integer_count, string_count;
    bool understood; /* a lowering has read it */
} ig_onnx_attribute;

typedef struct {
    const char *name, *op_type, *domain; /* the default domain is always "" */
    const char **inputs, **outputs;      /* "" for one that is left out */
    ig_onnx_attribute *attributes;
    int input_count, output_count, attribute_count;
    const char *overload; /* tells apart functions of one name */
    int64_t opset;        /* its function's; else 0, until it is given the model's */
} ig_onnx_node;

typedef struct {
    ig_onnx_node head; /* as a call of it, with its own names and its attributes' defaults */
    int64_t opset;
    ig_onnx_node *nodes;
    int node_count;
} ig_onnx_function;

typedef struct {
    const char *name;
    int64_t size; /* 0 if not given */
} ig_onnx_dimension;

typedef struct {
    const char *name;
    bool is_tensor, has_shape;
    int64_t data_type; /* 0 if not given */
    ig_onnx_dimension *dims;
    int rank;
} ig_onnx_port;

struct ig_onnx_graph {
    ig_onnx_node *nodes;
    ig_onnx_tensor *initializers;
    ig_onnx_port *inputs, *outputs;
    int node_count, initializer_count, input_count, output_count;
    struct ig_onnx_wiring *wiring; /* NULL until ig_onnx_wire */
};

typedef struct {
    int64_t opset; /* of the default domain; 0 if the model imports only others */
    ig_onnx_graph graph;
    ig_onnx_entry *metadata;
    ig_onnx_function *functions;
    int metadata_count, function_count;
    size_t tensor_count; /* in all of its graphs and functions */
    ig_wire_fault fault; /* shared by the tensors' messages, so a model must not move */
} ig_onnx_model;

/* `model` starts zeroed. It lives as long as both the bytes and the arena. */
ingot_status ig_onnx_read_model(const uint8_t *bytes, size_t size, ig_arena *arena,
                                ig_onnx_model *model, ingot_error *error);

/* Lists the graph's nodes, and those of the graphs within it, unless `nodes` is NULL. Returns how
 * many there are. */
size_t ig_onnx_list_nodes(const ig_onnx_graph *graph, ig_onnx_node **nodes);

#endif
