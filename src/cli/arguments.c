#include "arguments.h"

#include "text.h"
#include "vision/flags.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAKES_INPUTS = CLI_RUN | CLI_BENCH };
enum { HELP_COLUMN = 40 };
static const double default_duration = 2;

typedef enum {
    DESTINATION,
    INPUT,
    DEVICE,
    CUDA_TIER,
    THREADS,
    PLUGIN,
    REBUILD,
    LIMIT,
    TIMEOUT,
    OPT_LEVEL,
    TIMING_CACHE,
    WORKSPACE,
    PRECISION,
    IO_TYPE,
    SHAPE,
    NEXT_PROFILE,
    OUTPUT,
    STRIP,
    CALIBRATE,
    CALIBRATION_METHOD,
    ERROR_BUDGET,
    LAYER_PRECISION,
    SAVE_CALIBRATION,
    TOLERANCE,
    DURATION,
    PROFILE,
    TRACE,
    HTML,
    JSON,
    VERBOSE,
    QUIET,
    HELP
} option_id;

static const cli_option known_options[] = {
    {DESTINATION, CLI_BUILD | CLI_REFIT, "-o", "ENGINE", "the engine file to write"},
    {DESTINATION, CLI_RUN, "-o", "DIR", "write DIR/output_0.npy, output_1.npy..."},
    {DESTINATION, CLI_BENCH, "-o", "DIR", "write the last run's outputs there, as `run` does"},
    {DESTINATION, CLI_VISION, "-o", "DIR", "write annotated pictures and other results there"},
    {INPUT, TAKES_INPUTS, "--input", "NAME=FILE", "an input by its name; repeatable"},
    {DEVICE, CLI_EVERY, "--device", "auto|cpu|cuda[:N]",
     "default: a GPU if one is usable, else the CPU"},
    {CUDA_TIER, CLI_EVERY, "--cuda-tier", "TIER", "best, or as an older GPU: mma, turing or plain"},
    {THREADS, CLI_EVERY, "--threads", "N", "CPU threads; default: one a core"},
    {PLUGIN, CLI_EVERY, "--plugin", "FILE", "load a library of custom operators; repeatable"},
    {REBUILD, CLI_BUILDS, "--rebuild", NULL, "ignore an engine's compiled code, and build it anew"},
    {LIMIT, CLI_EVERY, "--limit", "NAME=SIZE",
     "file-bytes, nodes, constant-bytes or folding-steps; repeatable"},
    {TIMEOUT, TAKES_INPUTS, "--timeout", "SECONDS", "give up on a run that lasts longer"},
    {OPT_LEVEL, CLI_BUILDS, "--opt-level", "0|1|2|3",
     "how many tactics to time, from none to all; default: 2"},
    {TIMING_CACHE, CLI_BUILDS, "--timing-cache", "FILE",
     "take timings from this file, and add new ones to it"},
    {WORKSPACE, CLI_BUILDS, "--workspace", "SIZE",
     "the most scratch memory for a layer, such as 0, 64M or 1G"},
    {PRECISION, CLI_BUILDS, "--precision", "fp32|tf32|fp16|bf16|int8",
     "default: the model's types, with TF32 products"},
    {IO_TYPE, CLI_BUILDS, "--io-type", "fp32|fp16|bf16|int8",
     "the type of floating inputs and outputs"},
    {SHAPE, CLI_BUILDS, "--shape", "NAME=1x3x224x224",
     "an input's shape (-1 stays dynamic), or NAME=MIN,OPT,MAX; repeatable"},
    {NEXT_PROFILE, CLI_BUILDS, "--next-profile", NULL, "later shapes are those of another profile"},
    {OUTPUT, CLI_BUILDS, "--output", "NAME", "make this tensor an output; repeatable"},
    {STRIP, CLI_BUILD, "--strip", NULL, "a smaller file, for this kind of device alone"},
    {CALIBRATE, CLI_BUILDS, "--calibrate", "PATH",
     "for int8 or fp16: pictures, .npy files or a cache; repeatable"},
    {CALIBRATION_METHOD, CLI_BUILDS, "--calibration-method", "NAME",
     "least-error (the default), entropy, percentile or min-max"},
    {ERROR_BUDGET, CLI_BUILDS, "--error-budget", "X",
     "keep layers float until the error is at most this; default: 0.1"},
    {LAYER_PRECISION, CLI_BUILDS, "--layer-precision", "NAME=PRECISION",
     "fp32, or that of the engine; * is any text; repeatable"},
    {SAVE_CALIBRATION, CLI_BUILDS, "--save-calibration", "FILE",
     "write a cache in TensorRT's format"},
    {TOLERANCE, CLI_VERIFY, "--tolerance", "X", "of the relative error; default: by the precision"},
    {DURATION, CLI_BENCH, "--duration", "SECONDS", "how long to measure; default: 2"},
    {PROFILE, CLI_BENCH, "--profile", NULL, "also time each layer, and give advice"},
    {TRACE, CLI_BENCH, "--trace", "FILE", "write that profile as a Chrome trace"},
    {HTML, CLI_BENCH, "--html", "FILE", "write that profile as a page with a chart and the graph"},
    {JSON, (CLI_EVERY & ~CLI_VISION) | CLI_DOCTOR, "--json", NULL,
     "print the result as one JSON object"},
    {JSON, CLI_VISION, "--json", NULL, "print one line of JSON for each picture"},
    {VERBOSE, CLI_EVERY, "--verbose", NULL, "show the debug log"},
    {QUIET, CLI_EVERY, "--quiet", NULL, "show no notes and no progress"},
    {HELP, CLI_EVERY | CLI_DOCTOR, "--help", NULL, "show this help"},
    {0}};
const cli_option *const cli_option_tables[] = {known_options, cli_vision_options, NULL};

typedef struct {
    const char *word;
    int value;
} choice;

static const choice precisions[] = {{"fp32", INGOT_PRECISION_FP32}, {"tf32", INGOT_PRECISION_TF32},
                                    {"fp16", INGOT_PRECISION_FP16}, {"bf16", INGOT_PRECISION_BF16},
                                    {"int8", INGOT_PRECISION_INT8}, {NULL, 0}};
static const choice io_types[] = {{"fp32", INGOT_FLOAT32},
                                  {"fp16", INGOT_FLOAT16},
                                  {"bf16", INGOT_BFLOAT16},
                                  {"int8", INGOT_INT8},
                                  {NULL, 0}};

/* 0 for a word that is not among the choices. */
static int choose(const choice *choices, const char *word)
{
    while (choices->word && strcmp(choices->word, word) != 0) choices++;
    return choices->value;
}

const char *cli_precision_name(ingot_precision precision)
{
    for (const choice *known = precisions; known->word; known++)
        if (known->value == (int)precision) return known->word;
    return "default";
}

bool cli_read_count(const char **text, int64_t *count)
{
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    errno = 0;
    *count = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0;
}

ingot_status cli_read_choice(const char *text, const char *const *words, size_t count, int *chosen,
                             ingot_error *error)
{
    cli_error_set(error, "it takes one of");
    for (*chosen = 0; (size_t)*chosen < count; ++*chosen) {
        if (strcmp(text, words[*chosen]) == 0) return INGOT_OK;
        cli_error_append(error, "%s %s", *chosen ? "," : "", words[*chosen]);
    }
    return INGOT_INVALID_ARGUMENT;
}

static bool read_dims(const char **text, ingot_shape *shape)
{
    for (shape->rank = 0; shape->rank < INGOT_MAX_RANK; ++*text) {
        int64_t *size = &shape->dims[shape->rank++];
        if (strncmp(*text, "-1", 2) == 0) {
            *size = INGOT_DYNAMIC;
            *text += 2;
        } else if (!cli_read_count(text, size)) {
            return false;
        }
        if (**text != 'x') return true;
    }
    return false;
}

static bool read_range(const char *text, ingot_shape_range *range)
{
    if (!read_dims(&text, &range->min)) return false;
    range->opt = range->max = range->min;
    return *text == '\0' || (*text++ == ',' && read_dims(&text, &range->opt) && *text++ == ',' &&
                             read_dims(&text, &range->max) && *text == '\0');
}

static ingot_status refuse_value(const cli_option *known, const char *value, ingot_error *error)
{
    return CLI_FAIL(error, "%s takes %s, not '%s'", known->flag, known->value, value);
}

static ingot_status add_shape(cli_arguments *arguments, const cli_option *known, const char *value,
                              ingot_error *error)
{
    cli_named_shape *added = &arguments->shapes[arguments->shape_count];
    const char *equals = strrchr(value, '='); /* the last, since a name may hold one */
    if (!equals || !read_range(equals + 1, &added->range))
        return CLI_FAIL(error, "%s takes %s or NAME=MIN,OPT,MAX, not '%s'", known->flag,
                        known->value, value);
    arguments->has_profiles |= strchr(equals, ',') != NULL;
    added->profile = arguments->last_profile;
    added->name = strndup(value, (size_t)(equals - value));
    if (!added->name) return CLI_NO_MEMORY(error);
    arguments->shape_count++;
    for (const cli_named_shape *other = arguments->shapes; other < added; other++)
        if (other->profile == added->profile && strcmp(other->name, added->name) == 0)
            return CLI_FAIL(error, "--shape is given twice for '%s'", added->name);
    return INGOT_OK;
}

static ingot_status set_number(ingot_status (*set)(ingot_options *, int, ingot_error *),
                               ingot_options *options, const cli_option *known, const char *value,
                               ingot_error *error)
{
    const char *rest = value;
    int64_t number;
    if (!cli_read_count(&rest, &number) || *rest || number > INT_MAX)
        return CLI_FAIL(error, "%s takes a whole number, not '%s'", known->flag, value);
    return set(options, (int)number, error);
}

/* A whole number, which K, M or G may follow. */
static bool read_size(const char *text, size_t *size, bool *has_unit)
{
    static const char units[] = "KMG";
    int64_t count;
    if (!cli_read_count(&text, &count)) return false;
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    *has_unit = unit != NULL;
    *size = (size_t)count << shift;
    return text[*has_unit] == '\0' && count <= INT64_MAX >> shift;
}

static ingot_status set_limit(const cli_option *known, const char *value, ingot_error *error)
{
    const char *equals = strchr(value, '=');
    size_t size;
    bool has_unit;
    if (!equals || !read_size(equals + 1, &size, &has_unit))
        return refuse_value(known, value, error);
    cli_phrase name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(equals - value), value);
    ingot_limit limit;
    CLI_TRY(ingot_limit_from_name(name.text, &limit, error));
    return ingot_limit_set(limit, size, error);
}

static ingot_status set_workspace(ingot_options *options, const char *value, ingot_error *error)
{
    size_t size;
    bool has_unit;
    /* A bare number may have been meant as megabytes. */
    if (!read_size(value, &size, &has_unit) || (size > 0 && !has_unit))
        return CLI_FAIL(
            error, "--workspace takes 0 or a whole number with K, M or G, such as 64M, not '%s'",
            value);
    ingot_options_set_workspace_limit(options, size);
    return INGOT_OK;
}

static ingot_status set_cuda_tier(ingot_options *options, const char *value, ingot_error *error)
{
    ingot_cuda_tier tier;
    CLI_TRY(ingot_cuda_tier_from_name(value, &tier, error));
    return ingot_options_set_cuda_tier(options, tier, error);
}

static bool read_amount(const char *text, double *amount)
{
    char *end;
    *amount = strtod(text, &end);
    return end != text && !*end && *amount >= 0;
}

static ingot_status set_layer_precision(ingot_options *options, const cli_option *known,
                                        const char *value, ingot_error *error)
{
    const char *equals = strrchr(value, '=');
    if (!equals || !choose(precisions, equals + 1)) return refuse_value(known, value, error);
    char *pattern = strndup(value, (size_t)(equals - value));
    if (!pattern) return CLI_NO_MEMORY(error);
    ingot_status status =
        ingot_options_set_layer_precision(options, pattern, choose(precisions, equals + 1), error);
    free(pattern);
    return status;
}

static ingot_status tune_calibration(cli_arguments *arguments, const cli_option *known,
                                     const char *value, ingot_error *error)
{
    /* In the order of the library's enumeration. */
    static const char *const methods[] = {"least-error", "entropy", "percentile", "min-max"};
    int method;
    double budget;
    arguments->needs_calibration = known->flag;
    switch (known->id) {
    case ERROR_BUDGET:
        if (!read_amount(value, &budget))
            return CLI_FAIL(error, "--error-budget takes a share such as 0.05, or inf, not '%s'",
                            value);
        return ingot_options_set_error_budget(arguments->options, budget, error);
    case CALIBRATION_METHOD:
        if (cli_read_choice(value, methods, CLI_COUNT(methods), &method, error) != INGOT_OK)
            return CLI_FAIL(error, "%s %s: %s", known->flag, value, error->message);
        return ingot_options_set_calibration_method(arguments->options, method, error);
    default: arguments->saved_calibration = value; return INGOT_OK;
    }
}

static ingot_status apply(cli_arguments *arguments, const cli_option *known, const char *value,
                          ingot_error *error)
{
    ingot_options *options = arguments->options;
    if (known->id >= CLI_FIRST_VISION_OPTION)
        return cli_vision_flags_apply(arguments->vision, known, value, error);
    switch ((option_id)known->id) {
    case DEVICE: return ingot_options_set_device(options, value, error);
    case CUDA_TIER: return set_cuda_tier(options, value, error);
    case PLUGIN: return ingot_plugin_load(value, error);
    case LIMIT: return set_limit(known, value, error);
    case REBUILD: ingot_options_set_rebuild(options, true); break;
    case TIMEOUT:
        if (read_amount(value, &arguments->timeout)) break;
        return CLI_FAIL(error, "--timeout takes a number of seconds, not '%s'", value);
    case THREADS: return set_number(ingot_options_set_threads, options, known, value, error);
    case OPT_LEVEL:
        return set_number(ingot_options_set_optimization_level, options, known, value, error);
    case TIMING_CACHE: return ingot_options_set_timing_cache(options, value, error);
    case WORKSPACE: return set_workspace(options, value, error);
    case SHAPE: return add_shape(arguments, known, value, error);
    case OUTPUT: return ingot_options_add_output(options, value, error);
    case CALIBRATION_METHOD:
    case ERROR_BUDGET:
    case SAVE_CALIBRATION: return tune_calibration(arguments, known, value, error);
    case LAYER_PRECISION:
        arguments->sets_layers = true;
        return set_layer_precision(options, known, value, error);
    case CALIBRATE:
        arguments->calibration_paths.items[arguments->calibration_paths.count++] = value;
        break;
    case DURATION:
        if (read_amount(value, &arguments->duration) && isfinite(arguments->duration)) break;
        return CLI_FAIL(error, "--duration takes a number of seconds, not '%s'", value);
    case TOLERANCE:
        if (read_amount(value, &arguments->tolerance) && arguments->tolerance > 0) break;
        return CLI_FAIL(error, "--tolerance takes a share such as 0.01, not '%s'", value);
    case PRECISION:
        arguments->precision = choose(precisions, value);
        if (!arguments->precision) return refuse_value(known, value, error);
        return ingot_options_set_precision(options, arguments->precision, error);
    case IO_TYPE:
        arguments->io_type = choose(io_types, value);
        if (!arguments->io_type) return refuse_value(known, value, error);
        return ingot_options_set_io_type(options, arguments->io_type, error);
    case INPUT:
        if (!strchr(value, '=')) return refuse_value(known, value, error);
        arguments->named_files[arguments->named_file_count++] = value;
        break;
    case DESTINATION: arguments->destination = value; break;
    case NEXT_PROFILE:
        arguments->last_profile++;
        arguments->has_profiles = true;
        break;
    case STRIP: ingot_options_set_strip(options, true); break;
    case PROFILE: arguments->profile = true; break;
    case TRACE: arguments->trace = value; break;
    case HTML: arguments->page = value; break;
    case JSON: arguments->json = true; break;
    case VERBOSE: arguments->verbosity = CLI_VERBOSE; break;
    case QUIET: arguments->verbosity = CLI_QUIET; break;
    case HELP: arguments->help = true; break;
    }
    return INGOT_OK;
}

static const cli_option *find_option(cli_command command, const char *word)
{
    if (strcmp(word, "-h") == 0) word = "--help";
    size_t length = strcspn(word, "=");
    for (size_t i = 0; cli_option_tables[i]; i++)
        for (const cli_option *known = cli_option_tables[i]; known->flag; known++)
            if (known->commands & command && strlen(known->flag) == length &&
                strncmp(known->flag, word, length) == 0)
                return known;
    return NULL;
}

/* Moves `at` past a value that is a word of its own. */
static ingot_status take_option(cli_arguments *arguments, int count, char **words, int *at,
                                ingot_error *error)
{
    const char *word = words[*at], *equals = strchr(word, '=');
    const cli_option *known = find_option(arguments->command, word);
    if (!known) return CLI_FAIL(error, "unknown option '%.*s'", (int)strcspn(word, "="), word);
    if (!known->value)
        return equals ? CLI_FAIL(error, "%s takes no value", known->flag)
                      : apply(arguments, known, "", error);
    /* In "-o --json" the value was forgotten. */
    bool follows = *at + 1 < count && !find_option(arguments->command, words[*at + 1]);
    const char *value = equals ? equals + 1 : follows ? words[++*at] : "";
    if (!*value) return CLI_FAIL(error, "%s needs a value: %s", known->flag, known->value);
    return apply(arguments, known, value, error);
}

static ingot_status take_file(cli_arguments *arguments, const char *word, ingot_error *error)
{
    if (arguments->command & CLI_DOCTOR) return CLI_FAIL(error, "unexpected argument '%s'", word);
    if (!arguments->model)
        arguments->model = word;
    else if (arguments->command & (TAKES_INPUTS | CLI_VISION | CLI_REFIT | CLI_VERIFY))
        arguments->files[arguments->file_count++] = word;
    else
        return CLI_FAIL(error, "unexpected argument '%s' after the model", word);
    return INGOT_OK;
}

static ingot_status check_whole(const cli_arguments *arguments, ingot_error *error)
{
    cli_command command = arguments->command;
    if (command == CLI_REFIT && arguments->file_count != 1)
        return CLI_FAIL(error, "refit takes two files: the engine, and its new weights");
    if (!arguments->model) return CLI_FAIL(error, "no MODEL is given");
    if (command & (CLI_BUILD | CLI_REFIT) && !arguments->destination)
        return CLI_FAIL(error, "no engine file is named: add -o ENGINE");
    if (command == CLI_VERIFY && !arguments->file_count)
        return CLI_FAIL(error, "no SAMPLE is given: name pictures or .npy files to verify on");
    bool int8 = arguments->precision == INGOT_PRECISION_INT8;
    if (arguments->calibration_paths.count && !int8 && arguments->precision != INGOT_PRECISION_FP16)
        return CLI_FAIL(error, "--calibrate is for --precision int8 or fp16");
    if (arguments->needs_calibration && !int8)
        return CLI_FAIL(error, "%s is for --precision int8", arguments->needs_calibration);
    if (arguments->sets_layers && int8 && !arguments->calibration_paths.count)
        return CLI_FAIL(error, "in int8, --layer-precision is for --calibrate");
    if (!arguments->calibration_paths.count && arguments->needs_calibration)
        return CLI_FAIL(error, "%s is for --calibrate", arguments->needs_calibration);
    return cli_vision_flags_check(arguments, error);
}

ingot_status cli_arguments_parse(cli_command command, int count, char **words, cli_arguments *out,
                                 ingot_error *error)
{
    size_t most = (size_t)count + 1;
    *out = (cli_arguments){.command = command,
                           .shapes = calloc(most, sizeof *out->shapes),
                           .files = calloc(most, sizeof *out->files),
                           .named_files = calloc(most, sizeof *out->named_files),
                           .calibration_paths = {calloc(most, sizeof(const char *))},
                           .duration = default_duration,
                           .verbosity = CLI_NORMAL};
    if (!out->shapes || !out->files || !out->named_files || !out->calibration_paths.items)
        return CLI_NO_MEMORY(error);
    CLI_TRY(ingot_options_create(&out->options, error));
    CLI_TRY(cli_vision_flags_create(command, &out->vision, error));
    bool options_ended = false;
    for (int at = 0; at < count && !out->help; at++) {
        if (options_ended || words[at][0] != '-')
            CLI_TRY(take_file(out, words[at], error));
        else if (strcmp(words[at], "--") == 0)
            options_ended = true;
        else
            CLI_TRY(take_option(out, count, words, &at, error));
    }
    return out->help || command & CLI_DOCTOR ? INGOT_OK : check_whole(out, error);
}

ingot_status cli_arguments_pass_shapes(const cli_arguments *arguments, ingot_error *error)
{
    const cli_named_shape *shape = arguments->shapes, *end = shape + arguments->shape_count;
    for (size_t profile = 0; profile <= arguments->last_profile; profile++) {
        if (profile) CLI_TRY(ingot_options_next_profile(arguments->options, error));
        for (; shape < end && shape->profile == profile; shape++)
            CLI_TRY(ingot_options_set_shape_range(arguments->options, shape->name, &shape->range,
                                                  error));
    }
    return INGOT_OK;
}

void cli_arguments_free(cli_arguments *arguments)
{
    for (size_t i = 0; i < arguments->shape_count; i++) free(arguments->shapes[i].name);
    free(arguments->shapes);
    free(arguments->files);
    free(arguments->named_files);
    free(arguments->calibration_paths.items);
    ingot_options_free(arguments->options);
    cli_vision_flags_free(arguments->vision);
}
