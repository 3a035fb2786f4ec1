/* A context: the shapes, memory and stream with which one worker runs an engine.
 *
 * Set the shape of each dynamic input, bind every input and output, and run. Shapes and bindings
 * last until they are changed. Setting shapes compiles nothing, and a repeated run allocates
 * nothing. */
#ifndef INGOT_CONTEXT_H
#define INGOT_CONTEXT_H

#include "ingot/engine.h"

typedef struct ingot_context ingot_context;

/* For a CPU engine the two are the same. A CUDA engine copies host memory in and out on each run,
 * and uses device memory (of the device's primary context) where it is. */
typedef enum { INGOT_MEMORY_HOST = 0, INGOT_MEMORY_DEVICE = 1 } ingot_memory;

/* A layer is one kernel launch, which may do the work of many nodes of the model. */
typedef struct {
    const char *kind;      /* "conv", "matmul", "map", "reduce", "pool"... */
    const char *nodes;     /* the model's nodes that it covers, separated by ", " */
    const char *tactic;    /* the kernel chosen */
    const char *precision; /* of its arithmetic: "fp32", "tf32", "fp16", "bf16"... */
    ingot_dtype dtype;     /* of its first output */
    ingot_shape shape;     /* likewise; INGOT_DYNAMIC where it depends on a run not yet made */
    double flops;          /* of its products, two for each multiply-add */
    double bytes;          /* of its operands and results */
    const size_t
        *sources; /* the earlier layers that write to the memory that it reads, ascending */
    size_t source_count;
} ingot_layer_info;

INGOT_API ingot_status ingot_context_create(const ingot_engine *engine, ingot_context **out,
                                            ingot_error *error);
/* Waits for the context's runs to end. */
INGOT_API void ingot_context_free(ingot_context *context);

INGOT_API ingot_status ingot_context_set_shape(ingot_context *context, size_t input,
                                               const ingot_shape *shape, ingot_error *error);
/* Needs the shapes of all inputs, and reports those that the model cannot take. Sizes that the data
 * decides are those of the last run, or INGOT_DYNAMIC if there was none at these shapes. */
INGOT_API ingot_status ingot_context_output_shape(ingot_context *context, size_t output,
                                                  ingot_shape *shape, ingot_error *error);

/* `bytes` is the room at `data`; a run whose shapes need more is refused. An output must not
 * overlap an input or another output. One that is sized by the data need not be bound. */
INGOT_API ingot_status ingot_context_bind_input(ingot_context *context, size_t input,
                                                const void *data, size_t bytes, ingot_memory memory,
                                                ingot_error *error);
INGOT_API ingot_status ingot_context_bind_output(ingot_context *context, size_t output, void *data,
                                                 size_t bytes, ingot_memory memory,
                                                 ingot_error *error);

/* In place of a binding, and until the next one: runs leave the output in the context, where it
 * shares room with the intermediate tensors, and so lasts only until the next run starts. */
INGOT_API ingot_status ingot_context_keep_output(ingot_context *context, size_t output,
                                                 ingot_error *error);

/* Returns when the outputs are written. */
INGOT_API ingot_status ingot_context_run(ingot_context *context, ingot_error *error);
/* Copies an output that is kept, or sized by the data, from the last run, and returns when that is
 * done. It also serves after a run that failed only because the memory bound to an output of the
 * second kind was too small. */
INGOT_API ingot_status ingot_context_read_output(ingot_context *context, size_t output, void *data,
                                                 size_t bytes, ingot_memory memory,
                                                 ingot_error *error);
/* Where the last run leaves such an output, in the device's memory. It does not wait for the run.
 */
INGOT_API ingot_status ingot_context_output_data(ingot_context *context, size_t output,
                                                 const void **data, ingot_error *error);
/* Queues a run on a CUstream or cudaStream_t (NULL is the default stream) and returns. Bound memory
 * must stay valid until the stream gets there. A CPU engine ignores the stream and blocks.
 * The stream may be capturing a CUDA graph, once the context has run at the same shapes; that graph
 * holds the context's memory, so it lasts until the context is freed, is given larger shapes, or
 * keeps other outputs.
 * Where the data decides a size, a branch or the end of a loop, the call waits for the stream
 * there; a model with any of these cannot be captured. */
INGOT_API ingot_status ingot_context_enqueue(ingot_context *context, void *stream,
                                             ingot_error *error);

/* Each later run that lasts longer fails with INGOT_CANCELLED; 0 (the default) for no limit. A run
 * stops at its next branch or trip of a loop, and on a CPU at its next layer. The context stays
 * usable, and its outputs hold nothing of use. */
INGOT_API ingot_status ingot_context_set_timeout(ingot_context *context, double seconds,
                                                 ingot_error *error);
/* Stops the run in progress likewise, or else the next. Any thread or signal handler may call it.
 */
INGOT_API void ingot_context_cancel(ingot_context *context);

/* ---- Looking inside; each needs the shapes of all inputs ---- */

/* Bytes that the intermediate tensors, kept outputs and scratch space take at the current shapes.
 */
INGOT_API ingot_status ingot_context_activation_bytes(ingot_context *context, size_t *bytes,
                                                      ingot_error *error);
INGOT_API size_t ingot_context_layer_count(ingot_context *context);
/* The info is valid until the next call on the context. */
INGOT_API ingot_status ingot_context_layer(ingot_context *context, size_t index,
                                           const ingot_layer_info **info, ingot_error *error);
/* Runs `runs` times back to back, and gives the time of one by the device's own clock. It needs
 * the bindings too. Host memory is copied once, outside the timing. */
INGOT_API ingot_status ingot_context_time(ingot_context *context, int runs, double *milliseconds,
                                          ingot_error *error);
/* Times each layer alone. `milliseconds` has room for ingot_context_layer_count entries. */
INGOT_API ingot_status ingot_context_time_layers(ingot_context *context, double *milliseconds,
                                                 ingot_error *error);

#endif
