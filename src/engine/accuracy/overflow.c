/* Runs a network on samples, and finds the nodes that FP16 cannot hold. */
#include "engine/accuracy/calibration.h"
#include "engine/arguments.h"
#include "graph/expr.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Other inputs may go further than the samples did. */
static const float most_allowed = (float)IG_F16_MAX / 2;

typedef struct {
    const ig_test_bed *bed;
    ig_arena arena;
    ig_probe probe;
    int node_count;      /* of the model; those that measure come after them */
    ig_value **measured; /* one for each output of the probe */
    size_t measured_count;
    float *peaks; /* by id */
} finder;

static bool only_moves(const ig_node *node)
{
    return node->op == IG_OP_VIEW || node->op == IG_OP_RESHAPE || node->op == IG_OP_CONCAT;
}

/* Infinities are left out: masks have them, and no type is wide enough. */
static ig_value *peak_of(ig_builder *b, ig_value *x)
{
    ig_type type = x->type;
    type.dtype = INGOT_FLOAT32;
    ig_expr e = {.b = b};
    ig_reg size = ig_expr_unary(&e, IG_ABS, ig_expr_load(&e, x));
    ig_reg finite = ig_expr_select(&e, ig_expr_with(&e, IG_LESS_EQUAL, size, FLT_MAX), size,
                                   ig_expr_real(&e, INGOT_FLOAT32, 0));
    return ig_reduce_axes(b, IG_REDUCE_MAX, ig_map(&e, finite, &type), (1u << type.rank) - 1,
                          false);
}

static ingot_status open_probe(finder *f, ingot_error *error)
{
    ig_graph *graph = f->bed->graph;
    ig_value **taps = IG_ARENA_NEW(&f->arena, ig_value *, graph->value_count);
    f->measured = IG_ARENA_NEW(&f->arena, ig_value *, graph->value_count);
    f->peaks = IG_ARENA_NEW(&f->arena, float, graph->value_count);
    if (!taps || !f->measured || !f->peaks) return IG_NO_MEMORY(error);
    f->node_count = graph->body.node_count;
    ig_builder b;
    ig_builder_init(&b, graph);
    for (int n = 0; n < f->node_count; n++) {
        const ig_node *node = graph->body.nodes[n];
        for (int i = 0; !only_moves(node) && i < node->output_count; i++) {
            ig_value *x = node->outputs[i];
            if (!x->varies || ig_register_type(x->type.dtype) != INGOT_FLOAT32) continue;
            taps[f->measured_count] = peak_of(&b, x);
            f->measured[f->measured_count++] = x;
        }
    }
    IG_TRY(ig_builder_status(&b, error));
    if (!f->measured_count)
        return IG_FAIL(error, INGOT_UNSUPPORTED, "the model computes no floats to calibrate");
    IG_TRY(ig_tap_values(graph, taps, f->measured_count, error));
    return ig_probe_build(&f->probe, graph,
                          &(ig_recipe){.precision = INGOT_PRECISION_TF32, .io_type = INGOT_FLOAT32},
                          f->bed->device, error);
}

static ingot_status measure(finder *f, ingot_error *error)
{
    size_t count = f->bed->samples->count;
    for (size_t sample = 0; sample < count; sample++) {
        IG_TRY(ig_report_progress(f->bed->options, "calibrating", sample, count, error));
        IG_TRY(ig_probe_run(&f->probe, f->bed->samples, sample, error));
        for (size_t i = 0; i < f->measured_count; i++) {
            float *peak = &f->peaks[f->measured[i]->id];
            *peak = fmaxf(*peak, *(const float *)f->probe.outputs[i].data);
        }
    }
    return ig_report_progress(f->bed->options, "calibrating", count, count, error);
}

/* The largest of what the node must hold: its results, and the operands of a product. */
static const ig_value *largest_held(const finder *f, const ig_node *node)
{
    const ig_value *largest = node->outputs[0];
    for (int i = 0; only_moves(node) && i < node->input_count; i++)
        f->peaks[largest->id] = fmaxf(f->peaks[largest->id], f->peaks[node->inputs[i]->id]);
    for (int i = 0; i < node->output_count; i++)
        if (f->peaks[node->outputs[i]->id] > f->peaks[largest->id]) largest = node->outputs[i];
    for (int i = 0; (node->op == IG_OP_CONV || node->op == IG_OP_MATMUL) && i < 2; i++)
        if (f->peaks[node->inputs[i]->id] > f->peaks[largest->id]) largest = node->inputs[i];
    return largest;
}

static ingot_status list_layers(finder *f, ingot_calibration *c, ingot_error *error)
{
    const ig_graph *graph = f->bed->graph;
    const char **names = ig_value_names(graph, &f->arena);
    bool *listed = IG_ARENA_NEW(&f->arena, bool, graph->source_count);
    if (!names || !listed) return IG_NO_MEMORY(error);
    for (int n = 0; n < f->node_count; n++) {
        const ig_node *node = graph->body.nodes[n];
        const ig_value *x = node->output_count ? largest_held(f, node) : NULL;
        if (!x || f->peaks[x->id] <= most_allowed || node->origin.count == 0 ||
            listed[node->origin.sources[0]])
            continue;
        listed[node->origin.sources[0]] = true;
        const char *tensor = names[x->id] ? names[x->id] : "";
        ig_calibrated_layer layer = {{ig_origin_name(graph, node->origin, &c->arena),
                                      ig_arena_string(&c->arena, tensor, strlen(tensor)),
                                      -f->peaks[x->id], f->peaks[x->id], INGOT_LAYER_OVERFLOWS,
                                      NAN},
                                     .source = node->origin.sources[0]};
        c->layers = ig_arena_grow(&c->arena, c->layers, c->info.layer_count, sizeof layer);
        if (!c->layers || !layer.info.name || !layer.info.tensor) return IG_NO_MEMORY(error);
        c->layers[c->info.layer_count++] = layer;
    }
    return INGOT_OK;
}

ingot_status ig_find_overflows(ingot_calibration *calibration, const ig_test_bed *bed,
                               ingot_error *error)
{
    finder f = {.bed = bed};
    ingot_status status = open_probe(&f, error);
    if (status == INGOT_OK) status = measure(&f, error);
    if (status == INGOT_OK) status = list_layers(&f, calibration, error);
    ig_probe_close(&f.probe);
    ig_arena_free(&f.arena);
    return status;
}
