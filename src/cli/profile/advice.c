#include "cli/profile/advice.h"

#include "cli/inputs.h"
#include "cli/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* With fewer layers than this, the table says it all. */
enum { FEWEST_LAYERS = 6, LONGEST_NAMES = 120 };
static const double notable_share = 0.25, launch_ms = 0.004;
/* Sizes this near count as one, such as those that unpadded layers leave. */
static const double alike = 0.8;

typedef struct {
    cJSON *list;
    const cli_session *session;
    const ingot_engine_info *engine;
    const cli_layers *layers;
    cli_run_times times;
} adviser;

CLI_PRINTF(3) static void say(const adviser *a, const char *topic, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    cJSON *entry = cli_json_add(a->list, NULL, cJSON_CreateObject());
    cli_json_add_text(entry, "topic", topic);
    cli_json_add_text(entry, "text", text);
}

static void on_the_model(const adviser *a)
{
    const char *key, *value;
    for (size_t i = 0; ingot_engine_metadata(a->session->engine, i, &key, &value); i++)
        if (strcmp(key, INGOT_CAUTION_KEY) == 0) say(a, "model", "Check the model: %s.", value);
}

static void on_the_cpu(const adviser *a)
{
    if (a->engine->why_no_gpu)
        say(a, "cpu", "This runs on the CPU, because no GPU is usable: %s.", a->engine->why_no_gpu);
    else
        say(a, "cpu", "This runs on the CPU, as --device asked.");
}

static void on_precision(const adviser *a)
{
    const ingot_peak_rates *peak = &a->engine->peak;
    double wide = 0, least_seconds = 0;
    if (peak->fp16_flops <= peak->fp32_flops) {
        say(a, "plain_cores",
            "Ingot uses no tensor cores on this card, so FP16 saves memory but no arithmetic.");
        return;
    }
    for (size_t i = 0; i < a->layers->precision_count; i++) {
        const char *name = a->layers->precisions[i].name;
        if (!strstr(name, "32")) continue;
        double flops = a->layers->precisions[i].flops;
        wide += flops;
        least_seconds += flops / (strcmp(name, "tf32") == 0 ? peak->tf32_flops : peak->fp32_flops);
    }
    ingot_precision asked = a->engine->precision;
    if (asked == INGOT_PRECISION_FP16 || asked == INGOT_PRECISION_BF16 ||
        wide <= a->layers->flops / 2)
        return;
    say(a, "precision",
        "%.0f%% of the arithmetic is in 32 bits. This card does it up to %.0f times as fast in "
        "FP16: try --precision fp16, and check the results.",
        100 * wide / a->layers->flops, least_seconds * peak->fp16_flops / wide);
}

static void on_copies(const adviser *a)
{
    if (a->times.copy_ms <= a->times.run_ms / 2) return;
    say(a, "copies",
        "From host memory, copying the inputs and outputs takes %.3g ms, beside %.3g ms for the "
        "network. Keep them on the device, or use pinned memory and overlap the copies with runs. "
        "--io-type fp16 halves FP32 data.",
        a->times.copy_ms, a->times.run_ms);
}

static void on_shapes(const adviser *a)
{
    const ingot_engine *engine = a->session->engine;
    for (size_t i = 0; i < ingot_engine_input_count(engine); i++) {
        if (!cli_is_dynamic(&ingot_engine_profile(engine, 0, i)->opt)) continue;
        say(a, "shapes",
            "Input '%s' has no fixed shape, so the kernels were chosen without timing. Build with "
            "--shape, which also takes MIN,OPT,MAX.",
            ingot_engine_input(engine, i)->name);
        return;
    }
}

static void on_launches(const adviser *a)
{
    size_t count = a->layers->count;
    if (!a->layers->timed || count < FEWEST_LAYERS || a->times.run_ms > launch_ms * (double)count)
        return;
    say(a, "small_layers",
        "The %zu layers take %.1f µs each, which is little more than starting a kernel. A larger "
        "batch would cost little more time.",
        count, 1e3 * a->times.run_ms / (double)count);
}

/* The layer's share of the time if that is known, and else of the arithmetic. */
static double share_of(const cli_layers *layers, const cli_layer *layer)
{
    double all = layers->timed ? layers->ms : layers->flops;
    return all > 0 ? (layers->timed ? layer->ms : layer->info.flops) / all : 0;
}

static const char *measure_of(const cli_layers *layers)
{
    return layers->timed ? "time" : "arithmetic";
}

static void on_the_heaviest_layer(const adviser *a)
{
    const cli_layers *layers = a->layers;
    const cli_layer *top = layers->items;
    for (size_t i = 1; i < layers->count; i++)
        if (share_of(layers, &layers->items[i]) > share_of(layers, top)) top = &layers->items[i];
    if (share_of(layers, top) < notable_share) return;
    say(a, "heaviest_layer", "%.0f%% of the %s is in layer %td, a %s with a result of %s (%.*s).",
        100 * share_of(layers, top), measure_of(layers), top - layers->items, top->info.kind,
        cli_shape_argument(&top->info.shape).text, LONGEST_NAMES, top->info.nodes);
}

/* The places of a convolution's result, or 0 for another layer or one over a single axis. */
static double area_of(const cli_layer *layer)
{
    const ingot_shape *shape = &layer->info.shape;
    double area = shape->rank >= 4 && strcmp(layer->info.kind, "conv") == 0;
    for (int axis = 2; axis < shape->rank; axis++) area *= fmax((double)shape->dims[axis], 0);
    return area;
}

static void on_resolution(const adviser *a)
{
    const cli_layers *layers = a->layers;
    const cli_layer *largest = layers->items;
    for (size_t i = 1; i < layers->count; i++)
        if (area_of(&layers->items[i]) > area_of(largest)) largest = &layers->items[i];
    if (area_of(largest) <= 1) return;
    double share = 0;
    size_t count = 0;
    int64_t channels = 0;
    for (const cli_layer *layer = layers->items; layer < layers->items + layers->count; layer++) {
        if (area_of(layer) < alike * area_of(largest)) continue;
        share += share_of(layers, layer);
        count++;
        if (layer->info.shape.dims[1] > channels) channels = layer->info.shape.dims[1];
    }
    if (share <= 0.5 || count < 2) return;
    ingot_shape size = {.rank = largest->info.shape.rank - 2};
    memcpy(size.dims, largest->info.shape.dims + 2, size.rank * sizeof *size.dims);
    say(a, "resolution",
        "%.0f%% of the %s is in %zu convolutions of up to %lld channels that work at about %s, the "
        "network's largest size. Their work falls with the area, so a smaller input or an earlier "
        "stride helps most.",
        100 * share, measure_of(layers), count, (long long)channels,
        cli_shape_argument(&size).text);
}

void cli_json_add_advice(cJSON *report, const cli_session *session, const cli_layers *layers,
                         cli_run_times times)
{
    adviser a = {cJSON_AddArrayToObject(report, "advice"), session,
                 ingot_engine_get_info(session->engine), layers, times};
    on_the_model(&a);
    if (a.engine->device_kind == INGOT_DEVICE_CPU) {
        on_the_cpu(&a);
    } else {
        on_precision(&a);
        on_copies(&a);
        on_shapes(&a);
        on_launches(&a);
    }
    if (layers->count < FEWEST_LAYERS) return;
    on_the_heaviest_layer(&a);
    on_resolution(&a);
}

void cli_print_advice(const cJSON *report)
{
    const cJSON *list = cJSON_GetObjectItem(report, "advice");
    for (const cJSON *entry = list ? list->child : NULL; entry; entry = entry->next) {
        const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "text"));
        printf("%s", entry == list->child ? "\nadvice      " : "            ");
        cli_print_name(text ? text : "");
        putchar('\n');
    }
}
