#include "layers.h"

#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void count_flops(cli_layers *layers, const ingot_layer_info *layer)
{
    size_t at = 0;
    layers->flops += layer->flops;
    while (at < layers->precision_count &&
           strcmp(layers->precisions[at].name, layer->precision) != 0)
        at++;
    if (at == CLI_MOST_PRECISIONS) return;
    if (at == layers->precision_count) layers->precision_count++;
    layers->precisions[at].name = layer->precision;
    layers->precisions[at].flops += layer->flops;
}

static void find_limit(cli_layer *layer, const ingot_peak_rates *peak)
{
    const char *precision = layer->info.precision;
    double flops = strstr(precision, "16")          ? peak->fp16_flops
                   : strcmp(precision, "int8") == 0 ? peak->int8_flops
                   : strcmp(precision, "tf32") == 0 ? peak->tf32_flops
                                                    : peak->fp32_flops;
    if (flops == 0 || peak->bytes == 0) return;
    double computing = layer->info.flops / flops, moving = layer->info.bytes / peak->bytes;
    layer->least_ms = 1e3 * fmax(computing, moving);
    layer->bound_by_memory = moving > computing;
}

static bool copy_info(const ingot_layer_info *from, ingot_layer_info *to)
{
    size_t *sources = calloc(from->source_count + 1, sizeof *sources);
    if (sources) memcpy(sources, from->sources, from->source_count * sizeof *sources);
    *to = *from;
    to->kind = strdup(from->kind);
    to->nodes = strdup(from->nodes);
    to->tactic = strdup(from->tactic);
    to->precision = strdup(from->precision);
    to->sources = sources;
    return to->kind && to->nodes && to->tactic && to->precision && to->sources;
}

ingot_status cli_list_layers(const cli_session *session, cli_layers *layers, ingot_error *error)
{
    CLI_TRY(ingot_context_activation_bytes(session->context, &layers->activation_bytes, error));
    size_t count = ingot_context_layer_count(session->context);
    layers->items = calloc(count + 1, sizeof *layers->items);
    if (!layers->items) return CLI_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++) {
        const ingot_layer_info *info;
        CLI_TRY(ingot_context_layer(session->context, i, &info, error));
        cli_layer *layer = &layers->items[layers->count++];
        if (!copy_info(info, &layer->info)) return CLI_NO_MEMORY(error);
        if (info->flops > 0) count_flops(layers, &layer->info);
        find_limit(layer, &ingot_engine_get_info(session->engine)->peak);
    }
    return INGOT_OK;
}

ingot_status cli_time_layers(const cli_session *session, cli_layers *layers, ingot_error *error)
{
    double *times = calloc(layers->count + 1, sizeof *times);
    if (!times) return CLI_NO_MEMORY(error);
    ingot_status status = ingot_context_time_layers(session->context, times, error);
    for (size_t i = 0; i < layers->count; i++) layers->ms += layers->items[i].ms = times[i];
    layers->timed = status == INGOT_OK;
    free(times);
    return status;
}

void cli_free_layers(cli_layers *layers)
{
    for (size_t i = 0; i < layers->count; i++) {
        const ingot_layer_info *info = &layers->items[i].info;
        const void *owned[] = {info->kind, info->nodes, info->tactic, info->precision,
                               info->sources};
        for (size_t k = 0; k < CLI_COUNT(owned); k++) free((void *)owned[k]);
    }
    free(layers->items);
}

static double per_second(double amount, double milliseconds)
{
    return milliseconds > 0 ? amount / milliseconds * 1e3 : 0;
}

static bool has_limit(const cli_layer *layer)
{
    return layer->least_ms > 0 && layer->ms > 0;
}

enum { KIND, SHAPE, PRECISION, TACTIC, NODES, COLUMNS };

typedef struct {
    const char *cells[COLUMNS];
} row;

static row row_of(const ingot_layer_info *info, cli_phrase *shape)
{
    *shape = cli_shape_argument(&info->shape);
    return (row){{info->kind, shape->text, info->precision, info->tactic, info->nodes}};
}

static void widen(int *widths, row r)
{
    for (int i = 0; i < COLUMNS; i++)
        if ((int)strlen(r.cells[i]) > widths[i]) widths[i] = (int)strlen(r.cells[i]);
}

static void print_row(const int *widths, row r)
{
    for (int i = 0; i < NODES; i++) {
        cli_print_name(r.cells[i]);
        printf("%*s", widths[i] + 2 - (int)strlen(r.cells[i]), "");
    }
    cli_print_name(r.cells[NODES]);
    putchar('\n');
}

static void print_rates(const cli_layers *layers, const cli_layer *layer, bool with_limits)
{
    printf("%9.4f %5.1f%% %9.1f %8.1f  ", layer->ms,
           layers->ms > 0 ? 100 * layer->ms / layers->ms : 0,
           per_second(layer->info.flops, layer->ms) / 1e9,
           per_second(layer->info.bytes, layer->ms) / 1e9);
    if (has_limit(layer))
        printf("%4.0f%% %-7s", 100 * layer->least_ms / layer->ms,
               layer->bound_by_memory ? "bytes" : "FLOPs");
    else if (with_limits)
        printf("%13s", "");
}

void cli_print_layers(const cli_layers *layers)
{
    static const row heading = {{"kind", "shape", "precision", "tactic", "nodes"}};
    int widths[COLUMNS] = {0};
    bool with_limits = false;
    cli_phrase shape;
    widen(widths, heading);
    for (size_t i = 0; i < layers->count; i++) {
        widen(widths, row_of(&layers->items[i].info, &shape));
        with_limits |= has_limit(&layers->items[i]);
    }
    printf("\nlayer  %s  %s", layers->timed ? "       ms  share   GFLOP/s     GB/s" : "    MFLOP",
           with_limits ? "of the peak  " : "");
    print_row(widths, heading);
    for (size_t i = 0; i < layers->count; i++) {
        printf("%5zu  ", i);
        if (layers->timed)
            print_rates(layers, &layers->items[i], with_limits);
        else
            printf("%9.2f  ", layers->items[i].info.flops / 1e6);
        print_row(widths, row_of(&layers->items[i].info, &shape));
    }
    if (layers->timed) printf("  all  %9.4f, each layer timed alone\n", layers->ms);
}

void cli_json_add_totals(cJSON *report, const cli_layers *layers)
{
    cJSON_AddNumberToObject(report, "activation_bytes", (double)layers->activation_bytes);
    cJSON_AddNumberToObject(report, "flops", layers->flops);
    cJSON *by_precision = cJSON_AddObjectToObject(report, "flops_by_precision");
    for (size_t i = 0; i < layers->precision_count; i++)
        cli_json_add(by_precision, layers->precisions[i].name,
                     cJSON_CreateNumber(layers->precisions[i].flops));
}

static void add_layer(cJSON *list, const cli_layer *layer, bool timed)
{
    const ingot_layer_info *info = &layer->info;
    cJSON *entry = cli_json_add(list, NULL, cJSON_CreateObject());
    cli_json_add_text(entry, "kind", info->kind);
    cli_json_add_text(entry, "nodes", info->nodes);
    cli_json_add_text(entry, "tactic", info->tactic);
    cli_json_add_text(entry, "precision", info->precision);
    cli_json_add_text(entry, "dtype", ingot_dtype_name(info->dtype));
    cli_json_add_shape(entry, "shape", &info->shape, NULL);
    cJSON_AddNumberToObject(entry, "flops", info->flops);
    cJSON_AddNumberToObject(entry, "bytes", info->bytes);
    cJSON *sources = cJSON_AddArrayToObject(entry, "sources");
    for (size_t i = 0; i < info->source_count; i++)
        cli_json_add(sources, NULL, cJSON_CreateNumber((double)info->sources[i]));
    if (!timed) return;
    cJSON_AddNumberToObject(entry, "ms", layer->ms);
    cJSON_AddNumberToObject(entry, "flops_per_second", per_second(info->flops, layer->ms));
    cJSON_AddNumberToObject(entry, "bytes_per_second", per_second(info->bytes, layer->ms));
    if (!has_limit(layer)) return;
    cJSON_AddNumberToObject(entry, "share_of_peak", layer->least_ms / layer->ms);
    cli_json_add_text(entry, "bound_by", layer->bound_by_memory ? "bytes" : "flops");
}

void cli_json_add_layers(cJSON *report, const cli_layers *layers)
{
    cJSON *list = cJSON_AddArrayToObject(report, "layers");
    for (size_t i = 0; i < layers->count; i++) add_layer(list, &layers->items[i], layers->timed);
}
