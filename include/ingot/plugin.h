/* Custom operators. examples/plugin is a whole one.
 *
 * A plugin is a shared library that defines ingot_plugin_entry. It calls Ingot only through the
 * pointers that it is handed, so it links with nothing. Ingot never loads one on its own: neither a
 * model nor an engine can name a library.
 *
 * `define` runs when a node is imported. It gives the outputs' types, and saves all that the node
 * needs as bytes, which go into the engine file. The other calls get only that state. Any of them
 * may be made from several threads at once. One that fails writes a message to `error`, which is
 * never NULL. The structs that Ingot fills only ever grow at their end. */
#ifndef INGOT_PLUGIN_H
#define INGOT_PLUGIN_H

#include "ingot/layers.h"

#define INGOT_PLUGIN_VERSION 1
#define INGOT_PLUGIN_MAX_TENSORS 32 /* inputs, and as many outputs */
#define INGOT_PLUGIN_MAX_KERNELS 16

/* ---- Defining a node ---- */

/* A size that may depend on dynamic dimensions. Equal handles are equal sizes. */
typedef uint32_t ingot_size;

typedef enum {
    INGOT_SIZE_ADD = 0,
    INGOT_SIZE_SUB = 1,
    INGOT_SIZE_MUL = 2,
    INGOT_SIZE_DIV = 3, /* rounds down */
    INGOT_SIZE_MIN = 4,
    INGOT_SIZE_MAX = 5
} ingot_size_op;

typedef struct {
    ingot_dtype dtype;
    int rank;
    ingot_size dims[INGOT_MAX_RANK];
} ingot_plugin_type;

/* None of it lasts beyond `define`. */
typedef struct ingot_plugin_node ingot_plugin_node;
struct ingot_plugin_node {
    const ingot_plugin_type *inputs;
    ingot_plugin_type *outputs; /* to be filled in */
    const ingot_attribute *attributes;
    size_t input_count, output_count, attribute_count;

    ingot_size (*size_of)(ingot_plugin_node *node, int64_t value);
    ingot_size (*combine)(ingot_plugin_node *node, ingot_size_op op, ingot_size a, ingot_size b);
    /* INGOT_DYNAMIC unless the size is fixed. */
    int64_t (*value_of)(ingot_plugin_node *node, ingot_size size);
    /* Shapes at which `low` is more than `high` are refused, with this message. */
    void (*require)(ingot_plugin_node *node, ingot_size low, ingot_size high, const char *problem);
    /* Appends a copy to the node's state. It may be read on another machine, so holds no pointer.
     */
    void (*save)(ingot_plugin_node *node, const void *data, size_t bytes);
};

/* ---- Running it ---- */

/* Dense and row-major, in the device's memory, and of the type that `define` saw or gave, whatever
 * the engine's precision. */
typedef struct {
    ingot_dtype dtype;
    ingot_shape shape;
    void *data; /* an input's must not be written */
} ingot_plugin_tensor;

typedef struct {
    size_t kernel; /* its place among `cuda_kernels` */
    unsigned blocks[3], threads;
    unsigned shared_bytes; /* dynamic, up to 48 KiB */
    const void *argument;  /* a kernel takes one struct, by value */
} ingot_plugin_launch;

typedef struct ingot_plugin_call ingot_plugin_call;
struct ingot_plugin_call {
    const void *state; /* on the host, aligned to 16 bytes */
    size_t state_bytes;
    int cuda_device; /* -1 on the CPU */
    void *instance;  /* from `create`; all contexts of an engine share it */
    const ingot_plugin_tensor *inputs, *outputs;
    size_t input_count, output_count;
    void *workspace; /* on the device; nothing in it lasts from one run to the next */
    void *stream;    /* a CUstream or cudaStream_t */
    /* Only in `run_cuda`: queues one of the operator's kernels on the stream. */
    ingot_status (*launch)(const ingot_plugin_call *call, const ingot_plugin_launch *launch,
                           ingot_error *error);
};

/* It needs a name, `define`, and at least one way to run. */
typedef struct {
    /* "domain.Type" for an ONNX node of that domain, or "Type" for one of any. */
    const char *name;
    /* An engine whose state was saved by another version is refused. */
    uint32_t state_version;
    ingot_status (*define)(ingot_plugin_node *node, ingot_error *error);

    /* Optional, when an engine is loaded and freed: the call has the state and the device, whose
     * primary context is current, but no tensors. */
    ingot_status (*create)(const ingot_plugin_call *call, void **instance, ingot_error *error);
    void (*destroy)(void *instance);
    /* Optional, when shapes are set: the tensors have no data. */
    size_t (*workspace_bytes)(const ingot_plugin_call *call);

    /* Neither is called while all outputs are empty. */
    ingot_status (*run_cpu)(const ingot_plugin_call *call, ingot_error *error);
    /* It must only queue work on the stream: that work is recorded as a CUDA graph, and replayed
     * without another call. It may launch kernels of its own, or those below. */
    ingot_status (*run_cuda)(const ingot_plugin_call *call, ingot_error *error);
    /* Optional: CUDA C with no includes, which Ingot compiles and keeps in the engine, and the
     * names of its `extern "C"` kernels, up to a NULL. */
    const char *cuda_source;
    const char *const *cuda_kernels;
} ingot_plugin_operator;

typedef struct {
    uint32_t version; /* INGOT_PLUGIN_VERSION */
    const ingot_plugin_operator *operators;
    size_t operator_count;
} ingot_plugin;

/* What a plugin defines. */
INGOT_API const ingot_plugin *ingot_plugin_entry(void);

/* ---- Using plugins ---- */

/* Both serve the whole process from then on, and come before the loading of a model or an engine
 * that needs them. To repeat one does nothing; two plugins may not have an operator of one name. */
INGOT_API ingot_status ingot_plugin_load(const char *path, ingot_error *error);
/* For one that is part of the program. It is not copied. */
INGOT_API ingot_status ingot_plugin_register(const ingot_plugin *plugin, ingot_error *error);

/* A layer, as those of ingot/layers.h. On failure the outputs are NULL. */
INGOT_API void ingot_add_plugin(ingot_network *network, const char *name,
                                ingot_tensor *const *inputs, size_t input_count,
                                const ingot_attribute *attributes, size_t attribute_count,
                                ingot_tensor **outputs, size_t output_count);

#endif
