/* A context's layers at its current shapes, for `inspect` and `bench`. */
#ifndef CLI_LAYERS_H
#define CLI_LAYERS_H

#include "json.h"

enum { CLI_MOST_PRECISIONS = 24 }; /* more than there are element types */

typedef struct {
    double flops;
    size_t activation_bytes;
    size_t precision_count;
    struct {
        char name[16];
        double flops;
    } precisions[CLI_MOST_PRECISIONS];         /* those with any FLOPs */
    int kind_width, shape_width, tactic_width; /* of the table's columns */
} cli_layer_totals;

ingot_status cli_total_layers(ingot_context *context, cli_layer_totals *totals, ingot_error *error);
void cli_json_add_totals(cJSON *report, const cli_layer_totals *totals);

/* `milliseconds` has an entry for each layer, or is NULL. */
ingot_status cli_print_layers(ingot_context *context, const cli_layer_totals *totals,
                              const double *milliseconds, ingot_error *error);
/* Ends the report with the layers, and prints it. Frees it whatever the outcome. */
ingot_status cli_json_print_with_layers(cJSON *report, ingot_context *context,
                                        const double *milliseconds, ingot_error *error);

#endif
