#include "fuzz/targets.h"

#include "base/hash.h"
#include "cli/arguments.h"
#include "cli/tensor_file.h"
#include "engine/container.h"
#include "engine/plan_format.h"
#include "ingot/ingot.h"
#include "media/nifti.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL_LIMIT = 1 << 20, MOST_NODES = 5000, MOST_WORDS = 64, LENGTH_BYTES = 2 };

enum { PORT_BYTES = 1 << 16, MOST_OUTPUTS = 128 };
static const int64_t free_sizes[] = {7, 0, 2};
static const double run_seconds = 0.05;

static bool runs_engines = true;
static char folder[PATH_MAX / 2];
static const char *const file_names[] = {"input", "input.cfg", "input.weights"};
static char paths[IG_COUNT(file_names)][PATH_MAX];
static ingot_options *options;
static ingot_error error;

static bool succeeds(ingot_status status)
{
    if (status == INGOT_OK || (status != INGOT_INTERNAL && error.message[0])) {
        error.message[0] = '\0';
        return status == INGOT_OK;
    }
    fprintf(stderr, "status %d: %s\n", status, error.message);
    abort();
}

static void need(ingot_status status)
{
    if (status == INGOT_OK) return;
    fprintf(stderr, "cannot set up: %s\n", error.message);
    abort();
}

static const char *as_file(size_t which, const ig_bytes *pieces, size_t count)
{
    need(ig_file_write(paths[which], pieces, count, false, &error));
    return paths[which];
}

/* The first part of an input that starts with that part's length. */
static ig_bytes take_part(ig_bytes *input)
{
    const uint8_t *bytes = input->data;
    if (input->size < LENGTH_BYTES) return (ig_bytes){bytes, 0};
    size_t length = bytes[0] | (size_t)bytes[1] << 8, left = input->size - LENGTH_BYTES;
    if (length > left) length = left;
    *input = (ig_bytes){bytes + LENGTH_BYTES + length, left - length};
    return (ig_bytes){bytes + LENGTH_BYTES, length};
}

static bool set_shapes(const ingot_engine *engine, ingot_context *context, int64_t free_size)
{
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
        ingot_shape shape = ingot_engine_input(engine, i)->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (shape.dims[axis] == INGOT_DYNAMIC) shape.dims[axis] = free_size;
        if (!succeeds(ingot_context_set_shape(context, i, &shape, &error))) return false;
    }
    return true;
}

/* On zeroes. A run refuses the tensors that need more room than they get. */
static void run(const ingot_engine *engine, ingot_context *context)
{
    static const uint64_t zeroes[PORT_BYTES / sizeof(uint64_t)];
    static uint64_t results[MOST_OUTPUTS][PORT_BYTES / sizeof(uint64_t)];
    ingot_memory host = INGOT_MEMORY_HOST;
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++)
        succeeds(ingot_context_bind_input(context, i, zeroes, PORT_BYTES, host, &error));
    for (size_t i = 0; i < ingot_engine_output_count(engine) && i < MOST_OUTPUTS; i++)
        succeeds(ingot_context_bind_output(context, i, results[i], PORT_BYTES, host, &error));
    need(ingot_context_set_timeout(context, run_seconds, &error));
    succeeds(ingot_context_run(context, &error));
}

static bool has_free_sizes(const ingot_engine *engine)
{
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
        const ingot_shape *shape = &ingot_engine_input(engine, i)->shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] == INGOT_DYNAMIC) return true;
    }
    return false;
}

static void open_context(ingot_engine *engine)
{
    ingot_context *context = NULL;
    size_t bytes, tries = has_free_sizes(engine) ? IG_COUNT(free_sizes) : 1;
    if (!succeeds(ingot_context_create(engine, &context, &error))) tries = 0;
    for (size_t i = 0; i < tries; i++)
        if (set_shapes(engine, context, free_sizes[i]) &&
            succeeds(ingot_context_activation_bytes(context, &bytes, &error)) && runs_engines &&
            bytes <= SMALL_LIMIT)
            run(engine, context);
    ingot_context_free(context);
    ingot_engine_free(engine);
}

static void build(const ingot_network *network, const ingot_options *with)
{
    ingot_engine *engine;
    if (succeeds(ingot_engine_build(network, with, &engine, &error))) open_context(engine);
}

static void build_file(const char *path)
{
    ingot_network *network;
    if (succeeds(ingot_network_load(path, &network, &error))) build(network, options);
    ingot_network_free(network);
}

static void model(ig_bytes input)
{
    ingot_network *network;
    if (succeeds(ingot_network_load_memory(input.data, input.size, &network, &error)))
        build(network, options);
    ingot_network_free(network);
}

static void darknet(ig_bytes input)
{
    ig_bytes text = take_part(&input);
    as_file(2, &input, 1);
    build_file(as_file(1, &text, 1));
}

static void weights(ig_bytes input)
{
    ingot_weights *read;
    const char *path = as_file(0, &input, 1);
    if (succeeds(ingot_weights_load(path, &read, &error))) build_file(path);
    ingot_weights_free(read);
}

/* Its checksums keep a changed plan from running. */
static void engine_file(ig_bytes input)
{
    ingot_engine *engine;
    if (succeeds(ingot_engine_load_memory(input.data, input.size, options, &engine, &error)))
        open_context(engine);
}

/* The options, then one more section, under checksums that are right. */
static void sealed_engine(ig_bytes input, ig_section_entry entry)
{
    ig_bytes recipe = take_part(&input);
    ig_section_draft drafts[] = {{{.kind = IG_SECTION_OPTIONS}, &recipe, 1}, {entry, &input, 1}};
    need(ig_container_write(paths[0], drafts, IG_COUNT(drafts), &error));
    ingot_engine *engine;
    if (succeeds(ingot_engine_load(paths[0], options, &engine, &error))) open_context(engine);
}

static void engine_graph(ig_bytes input)
{
    sealed_engine(input, (ig_section_entry){.kind = IG_SECTION_GRAPH});
}

static void engine_plan(ig_bytes input)
{
    runs_engines = false; /* to run a plan is to trust it */
    sealed_engine(input, (ig_section_entry){.kind = IG_SECTION_PLAN,
                                            .plan_format = IG_PLAN_FORMAT,
                                            .plan_key = "cpu-baseline"});
}

static const ingot_network *stored_network(void)
{
    static ingot_network *network;
    if (!network) need(ingot_network_load(STORED "/residual.onnx", &network, &error));
    return network;
}

/* Its last bytes give way to a digest that is right. */
static void timing_cache(ig_bytes input)
{
    if (input.size > sizeof(ig_digest)) input.size -= sizeof(ig_digest);
    ig_digest digest = ig_digest_of(input.data, input.size);
    const char *path = as_file(0, (ig_bytes[]){input, {&digest, sizeof digest}}, 2);
    need(ingot_options_set_timing_cache(options, path, &error));
    build(stored_network(), options);
}

static void calibration_cache(ig_bytes input)
{
    ingot_calibration *calibration;
    const char *path = as_file(0, &input, 1);
    if (succeeds(ingot_calibration_load(stored_network(), path, options, &calibration, &error))) {
        need(ingot_options_set_precision(options, INGOT_PRECISION_INT8, &error));
        need(ingot_options_set_calibration(options, calibration, &error));
        build(stored_network(), options);
    }
    ingot_calibration_free(calibration);
}

static void tensor(ig_bytes input)
{
    cli_bytes file = {input.data, input.size};
    cli_tensor read = {0};
    succeeds((cli_is_npy(file) ? cli_npy_parse : cli_tensor_proto_parse)(file, &read, &error));
    free(read.data);
}

static void nifti(ig_bytes input)
{
    ig_volume volume;
    if (succeeds(ig_nifti_read(as_file(0, &input, 1), SMALL_LIMIT, &volume, &error)))
        ig_volume_free(&volume);
}

/* A byte that picks the command, then a word on each line. */
static void arguments(ig_bytes input)
{
    char *text = input.size ? strndup(input.data, input.size) : NULL, *words[MOST_WORDS];
    /* A plugin is a program, not data. */
    if (text && *text && !strstr(text, "--plugin")) {
        int count = 0;
        for (char *rest = text + 1; rest && count < MOST_WORDS;)
            words[count++] = strsep(&rest, "\n");
        cli_arguments parsed;
        cli_command command = 1 << (unsigned char)*text % (__builtin_ctz(CLI_VERIFY) + 1);
        if (succeeds(cli_arguments_parse(command, count, words, &parsed, &error)))
            succeeds(cli_arguments_pass_shapes(&parsed, &error));
        cli_arguments_free(&parsed);
    }
    free(text);
}

static const struct {
    const char *name;
    fuzz_target run;
} targets[] = {{"onnx", model},
               {"tensorflow", model},
               {"darknet", darknet},
               {"wts", weights},
               {"safetensors", weights},
               {"engine-file", engine_file},
               {"engine-graph", engine_graph},
               {"engine-plan", engine_plan},
               {"timing-cache", timing_cache},
               {"calibration-cache", calibration_cache},
               {"tensor", tensor},
               {"nifti", nifti},
               {"arguments", arguments}};

static void remove_files(void)
{
    for (size_t i = 0; i < IG_COUNT(paths); i++) unlink(paths[i]);
    rmdir(folder);
}

static void set_up(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/ingot-fuzz-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder)) abort();
    for (size_t i = 0; i < IG_COUNT(paths); i++)
        snprintf(paths[i], sizeof paths[i], "%s/%s", folder, file_names[i]);
    atexit(remove_files);
    setenv("INGOT_CPU_ISA", "baseline", 1);
    need(ingot_limit_set(INGOT_LIMIT_NODES, MOST_NODES, &error));
    need(ingot_limit_set(INGOT_LIMIT_CONSTANT_BYTES, SMALL_LIMIT, &error));
    need(ingot_limit_set(INGOT_LIMIT_FOLDING_STEPS, SMALL_LIMIT, &error));
    need(ingot_options_create(&options, &error));
    need(ingot_options_set_device(options, "cpu", &error));
    need(ingot_options_set_threads(options, 1, &error));
    need(ingot_options_set_cache_dir(options, "", &error));
    need(ingot_options_set_optimization_level(options, 0, &error));
}

fuzz_target fuzz_begin(const char *name)
{
    for (size_t i = 0; name && i < IG_COUNT(targets); i++) {
        if (strcmp(name, targets[i].name) != 0) continue;
        set_up();
        return targets[i].run;
    }
    fputs("the targets are:", stderr);
    for (size_t i = 0; i < IG_COUNT(targets); i++) fprintf(stderr, " %s", targets[i].name);
    fputs("\n", stderr);
    exit(EXIT_FAILURE);
}
