/* Keeps the layers float that cost the most accuracy for their work, until the budget holds.
 *
 * The error is taken at the last layers' results. The outputs would not do: in a detector's, boxes
 * in pixels drown the scores, and after NMS nothing can be compared. */
#include "engine/accuracy/calibration.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 16, RANKING_SAMPLES = 4, MOST_REFERENCE_BYTES = 512 << 20 };

typedef struct {
    const float *values;
    size_t count;
    double spread; /* the sum of the squared distances from their mean */
} reference;

typedef struct {
    ingot_calibration *calibration;
    const ig_test_bed *bed;
    ig_arena arena;
    ig_probe probe;
    size_t tap_count, sample_count;
    reference *references;    /* [sample][tap] */
    double *errors, *spreads; /* for each tap */
    ig_layer_range *ranges;
    ig_calibrated_layer **ranked; /* those that the guard may change */
    size_t ranked_count;
} guard;

/* Spread over all of them, as far as their memory allows. */
static size_t sample_at(const guard *g, size_t index)
{
    size_t count = g->bed->samples->count;
    return count <= MOST_SAMPLES ? index : index * count / MOST_SAMPLES;
}

static ingot_status tap_last_layers(guard *g, ingot_error *error)
{
    const ingot_calibration *c = g->calibration;
    ig_value **taps = IG_ARENA_NEW(&g->arena, ig_value *, c->product_count);
    if (!taps) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < c->product_count; i++)
        if (c->products[i].is_last || i + 1 == c->product_count)
            taps[g->tap_count++] = c->products[i].node->outputs[0];
    return ig_tap_values(g->bed->graph, taps, g->tap_count, error);
}

static double spread_of(const float *values, size_t count)
{
    double mean = 0, spread = 0;
    for (size_t i = 0; i < count; i++) mean += values[i];
    mean = count > 1 ? mean / (double)count : 0;
    for (size_t i = 0; i < count; i++) spread += (values[i] - mean) * (values[i] - mean);
    return spread;
}

static ingot_status record_references(guard *g, ingot_error *error)
{
    const ig_test_bed *bed = g->bed;
    IG_TRY(ig_probe_build(&g->probe, bed->graph, &(ig_recipe){.precision = INGOT_PRECISION_TF32},
                          bed->device, error));
    reference *next = g->references;
    for (size_t bytes = 0; g->sample_count < MOST_SAMPLES &&
                           g->sample_count < bed->samples->count && bytes < MOST_REFERENCE_BYTES;
         g->sample_count++) {
        IG_TRY(ig_probe_run(&g->probe, bed->samples, sample_at(g, g->sample_count), error));
        for (const ig_probed *y = g->probe.outputs; y < g->probe.outputs + g->tap_count; y++) {
            const float *copy = ig_arena_copy(&g->arena, y->data, y->count, sizeof *copy);
            if (!copy) return IG_NO_MEMORY(error);
            *next++ = (reference){copy, y->count, spread_of(copy, y->count)};
            bytes += y->count * sizeof *copy;
        }
    }
    return INGOT_OK;
}

/* A size that the data decides may differ, and then the values do not correspond. */
static void compare(guard *g, size_t sample)
{
    for (size_t tap = 0; tap < g->tap_count; tap++) {
        const reference *wanted = &g->references[sample * g->tap_count + tap];
        const float *got = g->probe.outputs[tap].data;
        if (g->probe.outputs[tap].count != wanted->count) continue;
        double sum = 0;
        for (size_t i = 0; i < wanted->count; i++)
            sum += (double)(got[i] - wanted->values[i]) * (got[i] - wanted->values[i]);
        g->errors[tap] += sum;
        g->spreads[tap] += wanted->spread;
    }
}

/* With the first of `ranges` in INT8. */
static ingot_status measure(guard *g, size_t range_count, size_t most_samples, double *found,
                            ingot_error *error)
{
    *found = 0;
    if (range_count == 0) return INGOT_OK;
    ig_recipe recipe = {
        .precision = INGOT_PRECISION_INT8, .ranges = g->ranges, .range_count = range_count};
    ig_probe_close(&g->probe);
    IG_TRY(ig_probe_build(&g->probe, g->bed->graph, &recipe, g->bed->device, error));
    for (size_t tap = 0; tap < g->tap_count; tap++) g->errors[tap] = g->spreads[tap] = 0;
    for (size_t i = 0; i < g->sample_count && i < most_samples; i++) {
        IG_TRY(ig_probe_run(&g->probe, g->bed->samples, sample_at(g, i), error));
        compare(g, i);
    }
    for (size_t tap = 0; tap < g->tap_count; tap++)
        if (g->spreads[tap] > 0) *found += g->errors[tap] / g->spreads[tap];
    *found = isnan(*found) ? INFINITY : sqrt(*found / (double)g->tap_count);
    return INGOT_OK;
}

static void keep_float(guard *g, size_t count)
{
    for (size_t i = 0; i < g->ranked_count; i++)
        g->ranked[i]->info.choice = i < count ? INGOT_LAYER_SENSITIVE : INGOT_LAYER_INT8;
}

static ingot_status measure_choices(guard *g, double *found, ingot_error *error)
{
    const ingot_calibration *c = g->calibration;
    size_t count = 0;
    for (size_t i = 0; i < c->info.layer_count; i++)
        if (c->layers[i].info.choice == INGOT_LAYER_INT8)
            g->ranges[count++] = ig_range_of_layer(&c->layers[i]);
    return measure(g, count, MOST_SAMPLES, found, error);
}

/* Independent errors add as their squares. */
static int by_harm_for_work(const void *left, const void *right)
{
    const ig_calibrated_layer *a = *(ig_calibrated_layer *const *)left,
                              *b = *(ig_calibrated_layer *const *)right;
    double first = a->info.error * a->info.error / a->work,
           second = b->info.error * b->info.error / b->work;
    return first != second ? (first < second) - (first > second) : (a > b) - (a < b);
}

static ingot_status rank_layers(guard *g, ingot_error *error)
{
    ingot_calibration *c = g->calibration;
    for (size_t i = 0; i < c->info.layer_count; i++) {
        ig_calibrated_layer *layer = &c->layers[i];
        IG_TRY(ig_report_progress(g->bed->options, "measuring each layer's error", i,
                                  c->info.layer_count, error));
        if (layer->is_set || layer->info.choice != INGOT_LAYER_INT8) continue;
        g->ranges[0] = ig_range_of_layer(layer);
        IG_TRY(measure(g, 1, RANKING_SAMPLES, &layer->info.error, error));
        g->ranked[g->ranked_count++] = layer;
    }
    qsort((void *)g->ranked, g->ranked_count, sizeof *g->ranked, by_harm_for_work);
    return INGOT_OK;
}

/* Searches by halves. Where even all of them are too few, all stay float. */
static ingot_status keep_fewest_float(guard *g, ingot_error *error)
{
    ingot_calibration_info *info = &g->calibration->info;
    size_t too_few = 0, enough = g->ranked_count;
    keep_float(g, enough);
    IG_TRY(measure_choices(g, &info->error, error));
    while (too_few + 1 < enough && info->error <= info->budget) {
        IG_TRY(ig_report_progress(g->bed->options, "choosing the layers to keep float",
                                  g->ranked_count - (enough - too_few), g->ranked_count, error));
        size_t tried = (too_few + enough) / 2;
        double found;
        keep_float(g, tried);
        IG_TRY(measure_choices(g, &found, error));
        *(found <= info->budget ? &enough : &too_few) = tried;
        if (found <= info->budget) info->error = found;
    }
    keep_float(g, enough);
    return INGOT_OK;
}

static ingot_status hold_to_budget(guard *g, ingot_error *error)
{
    ingot_calibration_info *info = &g->calibration->info;
    IG_TRY(tap_last_layers(g, error));
    g->references = IG_ARENA_NEW(&g->arena, reference, MOST_SAMPLES * g->tap_count);
    g->errors = IG_ARENA_NEW(&g->arena, double, g->tap_count);
    g->spreads = IG_ARENA_NEW(&g->arena, double, g->tap_count);
    g->ranges = IG_ARENA_NEW(&g->arena, ig_layer_range, info->layer_count);
    g->ranked = IG_ARENA_NEW(&g->arena, ig_calibrated_layer *, info->layer_count);
    if (!g->references || !g->errors || !g->spreads || !g->ranges || !g->ranked)
        return IG_NO_MEMORY(error);
    IG_TRY(record_references(g, error));
    IG_TRY(measure_choices(g, &info->unguarded_error, error));
    info->error = info->unguarded_error;
    if (info->error <= info->budget) return INGOT_OK;
    IG_TRY(rank_layers(g, error));
    return keep_fewest_float(g, error);
}

ingot_status ig_guard_accuracy(ingot_calibration *calibration, const ig_test_bed *bed,
                               ingot_error *error)
{
    guard g = {.calibration = calibration, .bed = bed};
    ingot_status status = hold_to_budget(&g, error);
    ig_probe_close(&g.probe);
    ig_arena_free(&g.arena);
    return status;
}
