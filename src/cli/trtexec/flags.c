#include "foreign_flags.h"
#include "lists.h"
#include "log.h"
#include "settings.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

enum { BUILDING = 1, RUNNING = 2, CHECKING = 4, REPORTING = 8, HIDDEN = 16 };
enum { MOST_STREAMS = 256 };

/* An option's id is what it does, with where in the settings it does that. */
typedef enum {
    SWITCH,
    TEXT,
    AMOUNT,
    COUNT,
    BEST,
    NO_TRANSFERS,
    RANGE,
    PROFILE,
    PAIR,
    INPUTS,
    REFERENCES,
    LOSS,
    DURATION,
    PERCENTILES,
    POOLS,
    WORKSPACE,
    LEVEL,
    DEVICE,
    PLUGIN,
    CONSTRAINTS,
    VERBOSITY,
    ACTIONS
} action;
#define AT(action, member) (int)((action) + ACTIONS * offsetof(trt_settings, member))
#define BOUND(bound) (RANGE + ACTIONS * (bound))

static const cli_option options[] = {
    {AT(TEXT, model), BUILDING, "--onnx", "FILE", "the model, in any format that Ingot reads"},
    {AT(TEXT, saved_engine), BUILDING, "--saveEngine", "FILE", "write the engine"},
    {AT(TEXT, loaded_engine), BUILDING, "--loadEngine", "FILE",
     "an engine of Ingot's, in place of a model"},
    {BOUND(TRT_MIN), BUILDING, "--minShapes", "NAME:1x3x8x8,...", "a profile's least shapes"},
    {BOUND(TRT_OPT), BUILDING, "--optShapes", "NAME:1x3x8x8,...", "its usual ones"},
    {BOUND(TRT_MAX), BUILDING, "--maxShapes", "NAME:1x3x8x8,...", "its greatest"},
    {PROFILE, BUILDING, "--profile", "N", "later shapes are those of this profile"},
    {AT(SWITCH, fp16), BUILDING, "--fp16", NULL, "compute in FP16"},
    {AT(SWITCH, bf16), BUILDING, "--bf16", NULL, "compute in BF16"},
    {AT(SWITCH, int8), BUILDING, "--int8", NULL,
     "compute in INT8; without scales, for timing only"},
    {BEST, BUILDING, "--best", NULL, "the same as --fp16 --int8"},
    {AT(SWITCH, no_tf32), BUILDING, "--noTF32", NULL, "compute in true FP32"},
    {AT(TEXT, calibration), BUILDING, "--calib", "FILE", "a calibration cache"},
    {CONSTRAINTS, BUILDING, "--precisionConstraints", "none|prefer|obey",
     "whether the next two count"},
    {AT(TEXT, layer_precisions), BUILDING, "--layerPrecisions", "NAME:TYPE,...",
     "keeps layers in FP32"},
    {AT(TEXT, layer_types), BUILDING, "--layerOutputTypes", "NAME:TYPE,...", "likewise"},
    {AT(TEXT, input_formats), BUILDING, "--inputIOFormats", "TYPE:chw,...",
     "one for each input, or one for all"},
    {AT(TEXT, output_formats), BUILDING, "--outputIOFormats", "TYPE:chw,...", "likewise"},
    {POOLS, BUILDING, "--memPoolSize", "workspace:SIZE", "in MiB, or with B, K, M or G"},
    {WORKSPACE, BUILDING, "--workspace", "MIB", "the same"},
    {AT(TEXT, timing_cache), BUILDING, "--timingCacheFile", "FILE",
     "take timings from it, and add new ones"},
    {LEVEL, BUILDING, "--builderOptimizationLevel", "N", "0 to 5; default: 3"},
    {PLUGIN, BUILDING, "--staticPlugins", "FILE",
     "one of Ingot's plugins; also --plugins, --dynamicPlugins"},
    {DEVICE, BUILDING, "--device", "N", "the GPU; without any, the CPU is used"},
    {AT(SWITCH, skips_inference), BUILDING, "--skipInference", NULL,
     "only build; also --buildOnly"},

    {AT(TEXT, shapes), RUNNING, "--shapes", "NAME:1x3x8x8,...",
     "to run at, and to build for if no others are given"},
    {AT(COUNT, used_profile), RUNNING, "--useProfile", "N", "run at this profile's usual shapes"},
    {INPUTS, RUNNING, "--loadInputs", "NAME:FILE,...", "raw bytes or .npy; others are random"},
    {AT(AMOUNT, warm_up_ms), RUNNING, "--warmUp", "MS", "default: 200"},
    {DURATION, RUNNING, "--duration", "SECONDS", "at least; default: 3; -1 until Ctrl-C"},
    {AT(COUNT, iterations), RUNNING, "--iterations", "N", "at least; default: 10"},
    {AT(COUNT, streams), RUNNING, "--infStreams", "N",
     "contexts that run side by side; also --streams"},
    {AT(AMOUNT, sleep_ms), RUNNING, "--sleepTime", "MS", "wait before the first run"},
    {AT(AMOUNT, idle_ms), RUNNING, "--idleTime", "MS", "wait between runs"},
    {NO_TRANSFERS, RUNNING, "--noDataTransfers", NULL, "leave out the copies to and from a GPU"},
    {AT(SWITCH, transfers), RUNNING, "--includeDataTransfers", NULL, "the default"},

    {REFERENCES, CHECKING, "--loadRefOutputs", "NAME:FILE,...", "what the outputs should be"},
    {PAIR, CHECKING, "--refPair", "N", "later inputs and outputs are those of this pair"},
    {LOSS, CHECKING, "--accuracyAlgorithm", "l0|l1|l2|lInf|cos", "default: l0"},
    {AT(AMOUNT, most_loss), CHECKING, "--accuracyThreshold", "X", "the most loss that passes"},
    {AT(AMOUNT, absolute_tolerance), CHECKING, "--atol", "X", "for l0; default: 1e-5"},
    {AT(AMOUNT, relative_tolerance), CHECKING, "--rtol", "X", "likewise"},

    {AT(COUNT, averaged_runs), REPORTING, "--avgRuns", "N",
     "runs in each line of the trace; default: 10"},
    {PERCENTILES, REPORTING, "--percentile", "P,...", "default: 90,95,99"},
    {AT(SWITCH, dumps_output), REPORTING, "--dumpOutput", NULL, "print the outputs"},
    {AT(SWITCH, dumps_profile), REPORTING, "--dumpProfile", NULL, "print each layer's time"},
    {AT(SWITCH, dumps_layers), REPORTING, "--dumpLayerInfo", NULL, "print the layers"},
    {AT(SWITCH, dumps_bindings), REPORTING, "--dumpRawBindingsToFile", NULL,
     "write inputs and outputs as .raw files here"},
    {AT(TEXT, output_file), REPORTING, "--exportOutput", "FILE", "write the outputs as JSON"},
    {AT(TEXT, times_file), REPORTING, "--exportTimes", "FILE", "write each run's times as JSON"},
    {AT(TEXT, profile_file), REPORTING, "--exportProfile", "FILE",
     "write each layer's time as JSON"},
    {AT(TEXT, layers_file), REPORTING, "--exportLayerInfo", "FILE", "write the layers as JSON"},
    {VERBOSITY, REPORTING, "--profilingVerbosity", "layer_names_only|detailed|none",
     "of the layers"},
    {AT(SWITCH, verbose), REPORTING, "--verbose", NULL, "show the debug log"},
    {AT(SWITCH, help), REPORTING, "--help", NULL, "show this help"},

    {AT(SWITCH, help), HIDDEN, "-h", NULL, NULL},
    {AT(SWITCH, skips_inference), HIDDEN, "--buildOnly", NULL, NULL},
    {AT(SWITCH, constrains_layers), HIDDEN, "--strictTypes", NULL, NULL},
    {AT(COUNT, streams), HIDDEN, "--streams", "N", NULL},
    {VERBOSITY, HIDDEN, "--nvtxMode", "MODE", NULL},
    {PLUGIN, HIDDEN, "--plugins", "FILE", NULL},
    {PLUGIN, HIDDEN, "--dynamicPlugins", "FILE", NULL},
    {0}};

static const cli_topic topics[] = {
    {"Building", BUILDING, NULL, "", "Making or loading an engine", ""},
    {"Running", RUNNING, NULL, "", "Timing it", ""},
    {"Checking", CHECKING, NULL, "", "Comparing its outputs with files", ""},
    {"Reporting", REPORTING, NULL, "", "What is printed and written", ""}};

const cli_program trt_program = {
    .name = "ingot-trtexec",
    .summary = "build and time an engine of Ingot's, with the flags and the log of trtexec",
    .description =
        "This is Ingot, and not TensorRT: neither reads the other's engines.\n"
        "Other flags of trtexec 8 to 11 get a note, or an error if they would change the results.",
    .topics = topics,
    .topic_count = CLI_COUNT(topics),
    .tables = (const cli_option *const[]){options, NULL}};

static ingot_status read_amount(const char *text, double most, double *amount, ingot_error *error)
{
    if (trt_read_number(&text, amount) && !*text && *amount >= 0 && *amount <= most)
        return INGOT_OK;
    return isinf(most) ? CLI_FAIL(error, "it takes a number of 0 or more")
                       : CLI_FAIL(error, "it takes a number from 0 to %g", most);
}

static ingot_status read_count(const char *text, int most, int *count, ingot_error *error)
{
    int64_t number;
    if (!cli_read_count(&text, &number) || *text || number > most)
        return CLI_FAIL(error, "it takes a whole number from 0 to %d", most);
    *count = (int)number;
    return INGOT_OK;
}

/* For flags that number their groups. */
static ingot_status start_group(const char *text, int most, int *group, int *count,
                                ingot_error *error)
{
    CLI_TRY(read_count(text, most - 1, group, error));
    if (*group > *count) return CLI_FAIL(error, "the next number is %d", *count);
    if (*group == *count) ++*count;
    return INGOT_OK;
}

static ingot_status limit_workspace(trt_settings *s, const char *size, ingot_error *error)
{
    static const char units[] = "BKMG";
    double amount;
    bool valid = trt_read_number(&size, &amount) && amount >= 0;
    const char *unit = strchr(units, *size ? *size : 'M');
    if (!valid || !unit || (*size && size[1] && strcmp(size + 1, "iB") != 0))
        return CLI_FAIL(error, "a size is a number of MiB, or one with B, K, M or G");
    ingot_options_set_workspace_limit(
        s->options, (size_t)fmin(ldexp(amount, 10 * (int)(unit - units)), 0x1p62));
    return INGOT_OK;
}

static ingot_status set_pools(trt_settings *s, const char *list, ingot_error *error)
{
    static const char *const pools[] = {"workspace", "tacticSharedMem", "dlaSRAM", "dlaLocalDRAM",
                                        "dlaGlobalDRAM"};
    for (trt_entry entry; list;) {
        int pool;
        CLI_TRY(trt_next_entry(&list, &entry, error));
        CLI_TRY(cli_read_choice(entry.name, pools, CLI_COUNT(pools), &pool, error));
        if (pool == 0)
            CLI_TRY(limit_workspace(s, entry.value, error));
        else
            trt_log(TRT_INFO, "Note: the pool %s has no effect", entry.name);
    }
    return INGOT_OK;
}

static ingot_status set_percentiles(trt_settings *s, const char *list, ingot_error *error)
{
    s->percentiles = list;
    for (double percent; trt_read_number(&list, &percent) && percent >= 0 && percent <= 100;) {
        if (!*list) return INGOT_OK;
        if (*list++ != ',') break;
    }
    return CLI_FAIL(error, "it takes numbers from 0 to 100, such as 90,95,99");
}

static ingot_status set_level(trt_settings *s, const char *text, ingot_error *error)
{
    static const int ours[] = {0, 1, 1, 2, 2, 3};
    int level;
    CLI_TRY(read_count(text, CLI_COUNT(ours) - 1, &level, error));
    return ingot_options_set_optimization_level(s->options, ours[level], error);
}

/* Scripts name the first GPU by habit, so that one may still fall back on the CPU. */
static ingot_status set_device(trt_settings *s, const char *text, ingot_error *error)
{
    int index;
    char name[32];
    CLI_TRY(read_count(text, INT_MAX, &index, error));
    snprintf(name, sizeof name, "cuda:%d", index);
    return ingot_options_set_device(s->options, index ? name : "auto", error);
}

static ingot_status load_plugin(const char *path, ingot_error *error)
{
    if (!strstr(path, "libnvinfer_plugin")) return ingot_plugin_load(path, error);
    trt_log(TRT_INFO, "Note: %s is not loaded: Ingot has TensorRT's usual plugins built in", path);
    return INGOT_OK;
}

static ingot_status choose(trt_settings *s, action what, const char *value, ingot_error *error)
{
    static const char *const losses[] = {"l0", "l1", "l2", "lInf", "cos"};
    static const char *const constraints[] = {"none", "prefer", "obey"};
    static const char *const verbosities[] = {"layer_names_only", "none", "default", "detailed",
                                              "verbose"};
    int chosen = 0;
    if (what == LOSS) {
        CLI_TRY(cli_read_choice(value, losses, CLI_COUNT(losses), &chosen, error));
        s->loss = (trt_loss)chosen;
    } else if (what == CONSTRAINTS) {
        CLI_TRY(cli_read_choice(value, constraints, CLI_COUNT(constraints), &chosen, error));
        s->constrains_layers = chosen > 0;
    } else {
        CLI_TRY(cli_read_choice(value, verbosities, CLI_COUNT(verbosities), &chosen, error));
        s->details_layers = chosen > 2;
    }
    return INGOT_OK;
}

static ingot_status apply(trt_settings *s, int id, const char *value, ingot_error *error)
{
    void *member = (char *)s + id / ACTIONS;
    const action what = (action)(id % ACTIONS);
    switch (what) {
    case SWITCH: *(bool *)member = true; break;
    case TEXT: *(const char **)member = value; break;
    case AMOUNT: return read_amount(value, INFINITY, member, error);
    case COUNT: return read_count(value, INT_MAX, member, error);
    case BEST: s->fp16 = s->int8 = true; break;
    case NO_TRANSFERS: s->transfers = false; break;
    case RANGE: s->ranges[s->profile][id / ACTIONS] = value; break;
    case PROFILE:
        return start_group(value, TRT_MOST_PROFILES, &s->profile, &s->profile_count, error);
    case PAIR: return start_group(value, TRT_MOST_PAIRS, &s->pair, &s->pair_count, error);
    case INPUTS: s->pairs[s->pair].inputs = value; break;
    case REFERENCES: s->pairs[s->pair].outputs = value; break;
    case DURATION:
        s->seconds = INFINITY;
        return strcmp(value, "-1") == 0 ? INGOT_OK
                                        : read_amount(value, INFINITY, &s->seconds, error);
    case PERCENTILES: return set_percentiles(s, value, error);
    case POOLS: return set_pools(s, value, error);
    case WORKSPACE: return limit_workspace(s, value, error);
    case LEVEL: return set_level(s, value, error);
    case DEVICE: return set_device(s, value, error);
    case PLUGIN: return load_plugin(value, error);
    default: return choose(s, what, value, error);
    }
    return INGOT_OK;
}

static ingot_status take_word(trt_settings *s, const char *word, ingot_error *error)
{
    char flag[128];
    const char *equals = strchrnul(word, '='), *value = *equals ? equals + 1 : "";
    snprintf(flag, sizeof flag, "%.*s", (int)(equals - word), word);
    const cli_option *known = options;
    while (known->flag && strcmp(known->flag, flag) != 0) known++;
    if (!known->flag) return trt_take_foreign_flag(flag, value, error);
    if (known->value && !*value)
        return CLI_FAIL(error, "%s needs a value: %s=%s", flag, flag, known->value);
    if (!known->value && *value && strcmp(value, "true") != 0 && strcmp(value, "1") != 0)
        return CLI_FAIL(error, "%s takes no value", flag);
    if (apply(s, known->id, value, error) == INGOT_OK) return INGOT_OK;
    return CLI_FAIL(error, "%s: %s", word, error->message);
}

static ingot_status check_whole(const trt_settings *s, ingot_error *error)
{
    if (!s->model && !s->loaded_engine)
        return CLI_FAIL(error, "no model is given: add --onnx=FILE or --loadEngine=FILE");
    if (s->streams < 1 || s->streams > MOST_STREAMS)
        return CLI_FAIL(error, "--infStreams takes 1 to %d", MOST_STREAMS);
    if (s->averaged_runs < 1) return CLI_FAIL(error, "--avgRuns takes 1 or more");
    for (int i = 0; i < s->pair_count; i++) {
        if (s->pairs[i].outputs && isnan(s->most_loss))
            return CLI_FAIL(error, "--loadRefOutputs needs --accuracyThreshold");
        if (s->pairs[i].outputs && !s->pairs[i].inputs)
            return CLI_FAIL(error, "--loadRefOutputs needs the --loadInputs that they are for");
    }
    return INGOT_OK;
}

ingot_status trt_parse(int count, char **words, trt_settings *out, ingot_error *error)
{
    *out = (trt_settings){.profile_count = 1,
                          .pair_count = 1,
                          .most_loss = NAN,
                          .absolute_tolerance = 1e-5,
                          .relative_tolerance = 1e-5,
                          .warm_up_ms = 200,
                          .seconds = 3,
                          .iterations = 10,
                          .averaged_runs = 10,
                          .streams = 1,
                          .percentiles = "90,95,99",
                          .transfers = true};
    CLI_TRY(ingot_options_create(&out->options, error));
    ingot_options_set_log(out->options, trt_relay_log, &out->verbose);
    for (int i = 0; i < count; i++) CLI_TRY(take_word(out, words[i], error));
    out->help |= count == 0;
    return out->help ? INGOT_OK : check_whole(out, error);
}
