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

typedef struct {
    const char *name;
    int64_t data_type;
    const int64_t *dims;
    int rank;
    ig_wire message; /* for the fields that hold the elements */
    bool external;
    ig_onnx_entry *external_data;
    int external_data_count;
} ig_onnx_tensor;

typedef enum {
    IG_ONNX_FLOAT = 1,
    IG_ONNX_INT = 2,
    IG_ONNX_STRING = 3,
    IG_ONNX_TENSOR = 4,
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
    int64_t opset;        /* that of the function that it came from; 0 for the model's */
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

typedef struct {
    int64_t opset; /* of the default domain; 0 if the model imports only others */
    ig_onnx_node *nodes;
    ig_onnx_tensor *initializers;
    ig_onnx_port *inputs, *outputs;
    ig_onnx_entry *metadata;
    ig_onnx_function *functions;
    int function_count;
    int node_count, initializer_count, input_count, output_count, metadata_count;
    bool has_sparse_initializers;
    ig_wire_fault fault; /* shared by the tensors' messages, so a model must not move */
} ig_onnx_model;

/* `model` starts zeroed. It lives as long as both the bytes and the arena. */
ingot_status ig_onnx_read_model(const uint8_t *bytes, size_t size, ig_arena *arena,
                                ig_onnx_model *model, ingot_error *error);

#endif
