/* What a command has open: the model, its engine, a context, and the tensors bound to it. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "arguments.h"
#include "json.h"
#include "tensor.h"
#include "text.h"

typedef struct {
    ingot_tensor_info info; /* its shape gets more definite with --shape, the file and guesses */
    const char *path;       /* of an input's file */
    bool assumed;           /* some size of it is a guess */
    bool is_scaled;         /* an INT8 input that stands for floats, which may be given too */
    cli_tensor tensor;
    void *device_data; /* of an input */
    bool is_kept;      /* an output that stays in the context */
} cli_port;

typedef struct {
    const cli_arguments *arguments;
    ingot_network *network; /* NULL where MODEL is an engine */
    ingot_calibration *calibration;
    ingot_engine *engine;
    ingot_context *context;
    cli_port *inputs, *outputs;
    size_t input_count, output_count;
    double prepare_seconds; /* of loading and building */
    double timeout;         /* of each run; 0 for none */
} cli_session;

/* The steps, in their order. */

/* Reads MODEL, and lists its inputs with --shape and --io-type applied. With profiles, it builds.
 */
ingot_status cli_session_open(cli_session *session, ingot_error *error);
/* Part of that: the engine's inputs, or else the network's, with `io_type` if there is one. */
ingot_status cli_session_list_inputs(cli_session *session, ingot_dtype io_type, ingot_error *error);
/* Builds a model for the inputs' shapes as they now are; an engine is ready as it is. */
ingot_status cli_session_build(cli_session *session, ingot_error *error);
/* Gives the context the inputs' shapes, which must be definite, and lists the outputs. */
ingot_status cli_session_set_shapes(cli_session *session, ingot_error *error);
/* Binds the inputs' tensors, or copies of them on the device, and room for the outputs. */
ingot_status cli_session_bind(cli_session *session, ingot_memory memory, ingot_error *error);
/* Once; it also reads the outputs whose sizes the data decides. */
ingot_status cli_session_run(cli_session *session, ingot_error *error);
/* Copies an output that is bound on the device into its tensor. */
ingot_status cli_session_fetch(const cli_session *session, cli_port *output, ingot_error *error);
void cli_session_close(cli_session *session);

/* Such as "NVIDIA H100, cuda:0". */
cli_phrase cli_session_device(const cli_session *session);
/* The same, on standard output. */
void cli_session_print_device(const cli_session *session);
/* A report that starts with the model and the device. */
cJSON *cli_session_report(const cli_session *session);

#endif
