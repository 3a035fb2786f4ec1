#include "arguments.h"

#include "vision/flags.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVERY = 0xffff, BUILDS = EVERY & ~CLI_REFIT, TAKES_INPUTS = CLI_RUN | CLI_BENCH };
static const double default_duration = 2;

typedef enum {
    DESTINATION,
    INPUT,
    DEVICE,
    CUDA_TIER,
    THREADS,
    PLUGIN,
    OPT_LEVEL,
    TIMING_CACHE,
    WORKSPACE,
    PRECISION,
    IO_TYPE,
    SHAPE,
    NEXT_PROFILE,
    OUTPUT,
    STRIP,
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
    {DEVICE, EVERY, "--device", "auto|cpu|cuda[:N]",
     "default: a GPU if one is usable, else the CPU"},
    {CUDA_TIER, EVERY, "--cuda-tier", "TIER", "best, or as an older GPU: mma, turing or plain"},
    {THREADS, EVERY, "--threads", "N", "CPU threads; default: one a core"},
    {PLUGIN, EVERY, "--plugin", "FILE", "load a library of custom operators; repeatable"},
    {OPT_LEVEL, BUILDS, "--opt-level", "0|1|2|3",
     "how many tactics to time, from none to all; default: 2"},
    {TIMING_CACHE, BUILDS, "--timing-cache", "FILE",
     "take timings from this file, and add new ones to it"},
    {WORKSPACE, BUILDS, "--workspace", "SIZE",
     "the most scratch memory for a layer, such as 0, 64M or 1G"},
    {PRECISION, BUILDS, "--precision", "fp32|tf32|fp16|bf16",
     "default: the model's types, with TF32 products"},
    {IO_TYPE, BUILDS, "--io-type", "fp32|fp16|bf16", "the type of floating inputs and outputs"},
    {SHAPE, BUILDS, "--shape", "NAME=1x3x224x224",
     "an input's shape (-1 stays dynamic), or NAME=MIN,OPT,MAX; repeatable"},
    {NEXT_PROFILE, BUILDS, "--next-profile", NULL, "later shapes are those of another profile"},
    {OUTPUT, BUILDS, "--output", "NAME", "make this tensor an output; repeatable"},
    {STRIP, CLI_BUILD, "--strip", NULL, "a smaller file, for this kind of device alone"},
    {DURATION, CLI_BENCH, "--duration", "SECONDS", "how long to measure; default: 2"},
    {PROFILE, CLI_BENCH, "--profile", NULL, "also time each layer, and give advice"},
    {TRACE, CLI_BENCH, "--trace", "FILE", "write that profile as a Chrome trace"},
    {HTML, CLI_BENCH, "--html", "FILE", "write that profile as a page with a chart and the graph"},
    {JSON, EVERY & ~CLI_VISION, "--json", NULL, "print the result as one JSON object"},
    {JSON, CLI_VISION, "--json", NULL, "print one line of JSON for each picture"},
    {VERBOSE, EVERY, "--verbose", NULL, "show the debug log"},
    {QUIET, EVERY, "--quiet", NULL, "show no notes and no progress"},
    {HELP, EVERY, "--help", NULL, "show this help"},
    {0}};
static const cli_option *const option_tables[] = {known_options, cli_vision_options};

typedef struct {
    const char *word;
    int value;
} choice;

static const choice precisions[] = {{"fp32", INGOT_PRECISION_FP32},
                                    {"tf32", INGOT_PRECISION_TF32},
                                    {"fp16", INGOT_PRECISION_FP16},
                                    {"bf16", INGOT_PRECISION_BF16},
                                    {NULL, 0}};
static const choice io_types[] = {
    {"fp32", INGOT_FLOAT32}, {"fp16", INGOT_FLOAT16}, {"bf16", INGOT_BFLOAT16}, {NULL, 0}};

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

static ingot_status set_workspace(ingot_options *options, const char *value, ingot_error *error)
{
    static const char units[] = "KMG";
    const char *rest = value;
    int64_t count = 0;
    bool valid = cli_read_count(&rest, &count);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    /* A bare number may have been meant as megabytes. */
    if (!valid || (unit ? rest[1] != '\0' : *rest || count > 0) || count > INT64_MAX >> shift)
        return CLI_FAIL(
            error, "--workspace takes 0 or a whole number with K, M or G, such as 64M, not '%s'",
            value);
    ingot_options_set_workspace_limit(options, (size_t)count << shift);
    return INGOT_OK;
}

static ingot_status set_cuda_tier(ingot_options *options, const char *value, ingot_error *error)
{
    ingot_cuda_tier tier;
    CLI_TRY(ingot_cuda_tier_from_name(value, &tier, error));
    return ingot_options_set_cuda_tier(options, tier, error);
}

static ingot_status set_duration(cli_arguments *arguments, const char *value, ingot_error *error)
{
    char *end;
    arguments->duration = strtod(value, &end);
    if (end == value || *end || !isfinite(arguments->duration) || arguments->duration < 0)
        return CLI_FAIL(error, "--duration takes a number of seconds, not '%s'", value);
    return INGOT_OK;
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
    case THREADS: return set_number(ingot_options_set_threads, options, known, value, error);
    case OPT_LEVEL:
        return set_number(ingot_options_set_optimization_level, options, known, value, error);
    case TIMING_CACHE: return ingot_options_set_timing_cache(options, value, error);
    case WORKSPACE: return set_workspace(options, value, error);
    case SHAPE: return add_shape(arguments, known, value, error);
    case OUTPUT: return ingot_options_add_output(options, value, error);
    case DURATION: return set_duration(arguments, value, error);
    case PRECISION:
        if (!choose(precisions, value)) return refuse_value(known, value, error);
        return ingot_options_set_precision(options, choose(precisions, value), error);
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
    for (size_t i = 0; i < CLI_COUNT(option_tables); i++)
        for (const cli_option *known = option_tables[i]; known->flag; known++)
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
    if (!arguments->model)
        arguments->model = word;
    else if (arguments->command & (TAKES_INPUTS | CLI_VISION | CLI_REFIT))
        arguments->files[arguments->file_count++] = word;
    else
        return CLI_FAIL(error, "unexpected argument '%s' after the model", word);
    return INGOT_OK;
}

ingot_status cli_arguments_parse(cli_command command, int count, char **words, cli_arguments *out,
                                 ingot_error *error)
{
    size_t most = (size_t)count + 1;
    *out = (cli_arguments){.command = command,
                           .shapes = calloc(most, sizeof *out->shapes),
                           .files = calloc(most, sizeof *out->files),
                           .named_files = calloc(most, sizeof *out->named_files),
                           .duration = default_duration,
                           .verbosity = CLI_NORMAL};
    if (!out->shapes || !out->files || !out->named_files) return CLI_NO_MEMORY(error);
    CLI_TRY(ingot_options_create(&out->options, error));
    if (command & CLI_VISION) CLI_TRY(cli_vision_flags_create(&out->vision, error));
    bool options_ended = false;
    for (int at = 0; at < count && !out->help; at++) {
        if (options_ended || words[at][0] != '-')
            CLI_TRY(take_file(out, words[at], error));
        else if (strcmp(words[at], "--") == 0)
            options_ended = true;
        else
            CLI_TRY(take_option(out, count, words, &at, error));
    }
    if (out->help) return INGOT_OK;
    if (command == CLI_REFIT && out->file_count != 1)
        return CLI_FAIL(error, "refit takes two files: the engine, and its new weights");
    if (!out->model) return CLI_FAIL(error, "no MODEL is given");
    if (command & (CLI_BUILD | CLI_REFIT) && !out->destination)
        return CLI_FAIL(error, "no engine file is named: add -o ENGINE");
    return out->vision ? cli_vision_flags_check(out, error) : INGOT_OK;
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
    ingot_options_free(arguments->options);
    cli_vision_flags_free(arguments->vision);
}

void cli_print_options(cli_command command)
{
    for (size_t i = 0; i < CLI_COUNT(option_tables); i++)
        for (const cli_option *known = option_tables[i]; known->flag; known++) {
            if (!(known->commands & command)) continue;
            int used = printf("  %s %s", known->flag, known->value ? known->value : "");
            printf("%*s%s\n", 35 - used, "", known->help);
        }
}
