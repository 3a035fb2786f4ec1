#include "layers.h"

#include "console.h"
#include "text.h"

#include <string.h>

static void widen(int *width, const char *text)
{
    if ((int)strlen(text) > *width) *width = (int)strlen(text);
}

static void count_flops(cli_layer_totals *totals, const ingot_layer_info *layer)
{
    size_t at = 0;
    totals->flops += layer->flops;
    while (at < totals->precision_count &&
           strcmp(totals->precisions[at].name, layer->precision) != 0)
        at++;
    if (at == CLI_MOST_PRECISIONS) return;
    if (at == totals->precision_count) totals->precision_count++;
    snprintf(totals->precisions[at].name, sizeof totals->precisions[at].name, "%s",
             layer->precision);
    totals->precisions[at].flops += layer->flops;
}

ingot_status cli_total_layers(ingot_context *context, cli_layer_totals *totals, ingot_error *error)
{
    *totals = (cli_layer_totals){0};
    widen(&totals->kind_width, "kind");
    widen(&totals->shape_width, "shape");
    widen(&totals->tactic_width, "tactic");
    CLI_TRY(ingot_context_activation_bytes(context, &totals->activation_bytes, error));
    for (size_t i = 0; i < ingot_context_layer_count(context); i++) {
        const ingot_layer_info *layer;
        CLI_TRY(ingot_context_layer(context, i, &layer, error));
        if (layer->flops > 0) count_flops(totals, layer);
        widen(&totals->kind_width, layer->kind);
        widen(&totals->shape_width, cli_shape_argument(&layer->shape).text);
        widen(&totals->tactic_width, layer->tactic);
    }
    return INGOT_OK;
}

void cli_json_add_totals(cJSON *report, const cli_layer_totals *totals)
{
    cJSON_AddNumberToObject(report, "activation_bytes", (double)totals->activation_bytes);
    cJSON_AddNumberToObject(report, "flops", totals->flops);
    cJSON *by_precision = cJSON_AddObjectToObject(report, "flops_by_precision");
    for (size_t i = 0; i < totals->precision_count; i++)
        cli_json_add(by_precision, totals->precisions[i].name,
                     cJSON_CreateNumber(totals->precisions[i].flops));
}

static double per_second(double amount, double milliseconds)
{
    return milliseconds > 0 ? amount / milliseconds * 1e3 : 0;
}

static void print_cell(const char *text, int width)
{
    cli_print_name(text);
    printf("%*s", width + 2 - (int)strlen(text), "");
}

static void print_description(const cli_layer_totals *totals, const char *kind, const char *shape,
                              const char *precision, const char *tactic, const char *nodes)
{
    print_cell(kind, totals->kind_width);
    print_cell(shape, totals->shape_width);
    print_cell(precision, (int)strlen("precision"));
    print_cell(tactic, totals->tactic_width);
    cli_print_name(nodes);
    putchar('\n');
}

ingot_status cli_print_layers(ingot_context *context, const cli_layer_totals *totals,
                              const double *milliseconds, ingot_error *error)
{
    size_t count = ingot_context_layer_count(context);
    double all_ms = 0;
    for (size_t i = 0; milliseconds && i < count; i++) all_ms += milliseconds[i];
    printf("\nlayer  %s  ", milliseconds ? "       ms  share   GFLOP/s     GB/s" : "    MFLOP");
    print_description(totals, "kind", "shape", "precision", "tactic", "nodes");
    for (size_t i = 0; i < count; i++) {
        const ingot_layer_info *layer;
        CLI_TRY(ingot_context_layer(context, i, &layer, error));
        if (milliseconds)
            printf("%5zu  %9.4f %5.1f%% %9.1f %8.1f  ", i, milliseconds[i],
                   all_ms > 0 ? 100 * milliseconds[i] / all_ms : 0,
                   per_second(layer->flops, milliseconds[i]) / 1e9,
                   per_second(layer->bytes, milliseconds[i]) / 1e9);
        else
            printf("%5zu  %9.2f  ", i, layer->flops / 1e6);
        print_description(totals, layer->kind, cli_shape_argument(&layer->shape).text,
                          layer->precision, layer->tactic, layer->nodes);
    }
    if (milliseconds) printf("  all  %9.4f, each layer timed alone\n", all_ms);
    return INGOT_OK;
}

static void add_layer(cJSON *layers, const ingot_layer_info *layer, const double *milliseconds)
{
    cJSON *entry = cli_json_add(layers, NULL, cJSON_CreateObject());
    cli_json_add_text(entry, "kind", layer->kind);
    cli_json_add_text(entry, "nodes", layer->nodes);
    cli_json_add_text(entry, "tactic", layer->tactic);
    cli_json_add_text(entry, "precision", layer->precision);
    cli_json_add_text(entry, "dtype", ingot_dtype_name(layer->dtype));
    cli_json_add_shape(entry, "shape", &layer->shape, NULL);
    cJSON_AddNumberToObject(entry, "flops", layer->flops);
    cJSON_AddNumberToObject(entry, "bytes", layer->bytes);
    if (!milliseconds) return;
    cJSON_AddNumberToObject(entry, "ms", *milliseconds);
    cJSON_AddNumberToObject(entry, "flops_per_second", per_second(layer->flops, *milliseconds));
    cJSON_AddNumberToObject(entry, "bytes_per_second", per_second(layer->bytes, *milliseconds));
}

ingot_status cli_json_print_with_layers(cJSON *report, ingot_context *context,
                                        const double *milliseconds, ingot_error *error)
{
    cJSON *layers = cJSON_AddArrayToObject(report, "layers");
    for (size_t i = 0; i < ingot_context_layer_count(context); i++) {
        const ingot_layer_info *layer;
        ingot_status status = ingot_context_layer(context, i, &layer, error);
        if (status != INGOT_OK) {
            cJSON_Delete(report);
            return status;
        }
        add_layer(layers, layer, milliseconds ? &milliseconds[i] : NULL);
    }
    return cli_json_print(report, error);
}
