#include "graph/control.h"
#include "graph/dump.h"
#include "graph/verify.h"
#include "passes/pass_list.h"
#include "passes/segments.h"

#include <string.h>

/* A value with several users fuses once they have fused with one another: a round a level. */
enum { MAX_ROUNDS = 16 };

static const ig_pass *const pipeline[] = {
    &ig_pass_simplify,  &ig_pass_products,  &ig_pass_fold_into_conv, &ig_pass_transposed_conv,
    &ig_pass_quantize,  &ig_pass_integers,  &ig_pass_stems,          &ig_pass_decompose,
    &ig_pass_fuse,      &ig_pass_attention, &ig_pass_siblings,       &ig_pass_split_reductions,
    &ig_pass_precision, &ig_pass_tidy,      &ig_pass_place,
};

/* Replaces *graph, which the caller releases whatever happens. */
static ingot_status run_pass(const ig_pass *pass, const ig_pass_options *options, ig_graph **graph,
                             ingot_error *error)
{
    bool changed = true;
    for (int round = 0; changed && round < MAX_ROUNDS; round++) {
        ig_graph *next;
        IG_TRY(ig_rewrite(*graph, pass, options, &next, &changed, error));
        ig_graph_release(*graph);
        *graph = next;
    }
    ingot_status status = ig_verify(*graph, error);
    if (status != INGOT_OK) ig_error_prefix(error, "after the pass '%s'", pass->name);
    return status;
}

static void log_graph(const ig_logger *logger, const ig_graph *graph)
{
    if (!logger || !logger->write) return;
    ig_text text = {0};
    ig_dump_graph(graph, &text);
    for (const char *line = ig_text_string(&text); *line;) {
        size_t length = strcspn(line, "\n");
        ig_log(logger, INGOT_LOG_DEBUG, "%.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
    ig_text_free(&text);
}

ingot_status ig_optimize_straight(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                                  ingot_error *error)
{
    ig_graph *current = ig_graph_retain(graph);
    for (size_t i = 0; i < IG_COUNT(pipeline); i++) {
        if (pipeline[i]->applies && !pipeline[i]->applies(options)) continue;
        ingot_status status = run_pass(pipeline[i], options, &current, error);
        if (status != INGOT_OK) {
            ig_graph_release(current);
            return status;
        }
    }
    *out = current;
    return INGOT_OK;
}

ingot_status ig_optimize(ig_graph *graph, const ig_pass_options *options, ig_graph **out,
                         ingot_error *error)
{
    IG_TRY((ig_has_control(graph) ? ig_optimize_segments : ig_optimize_straight)(graph, options,
                                                                                 out, error));
    log_graph(options->logger, *out);
    return INGOT_OK;
}
