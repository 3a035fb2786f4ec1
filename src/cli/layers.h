/* A context's layers at its current shapes, for `inspect` and `bench`. */
#ifndef CLI_LAYERS_H
#define CLI_LAYERS_H

#include "json.h"
#include "session.h"

enum { CLI_MOST_PRECISIONS = 24 }; /* more than there are element types */

typedef struct {
    ingot_layer_info info; /* with its own copies of the texts and the sources */
    double ms;
    double least_ms; /* at the card's peak rates; 0 if they are unknown */
    bool bound_by_memory;
} cli_layer;

typedef struct {
    cli_layer *items;
    size_t count;
    bool timed;
    double flops, ms;
    size_t activation_bytes;
    size_t precision_count;
    struct {
        const char *name;
        double flops;
    } precisions[CLI_MOST_PRECISIONS]; /* those with any FLOPs */
} cli_layers;

/* Into zeroed layers. Free them whatever the outcome. */
ingot_status cli_list_layers(const cli_session *session, cli_layers *layers, ingot_error *error);
/* Times each alone. The inputs and outputs must be bound. */
ingot_status cli_time_layers(const cli_session *session, cli_layers *layers, ingot_error *error);
void cli_free_layers(cli_layers *layers);

void cli_print_layers(const cli_layers *layers);
void cli_json_add_totals(cJSON *report, const cli_layers *layers);
void cli_json_add_layers(cJSON *report, const cli_layers *layers);

#endif
