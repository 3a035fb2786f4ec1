#include "engine/cautions.h"

#include "graph/builder.h"
#include "graph/phrase.h"
#include "ingot/engine.h"

#include <inttypes.h>

enum { WIDEST_HALVING_WINDOW = 3 };

/* A pool that is meant to keep the size is padded, and a global one leaves one element. */
static bool lacks_a_stride(const ig_node *node)
{
    if (node->op != IG_OP_POOL) return false;
    const ig_window *window = &node->pool.window;
    for (int axis = 0; axis < window->rank; axis++)
        if (window->stride[axis] != 1 || window->taps[axis] < 2 ||
            window->taps[axis] > WIDEST_HALVING_WINDOW || window->before[axis] != IG_ZERO ||
            window->after[axis] != IG_ZERO || node->outputs[0]->type.dims[2 + axis] == IG_ONE)
            return false;
    return window->rank > 0;
}

static void describe_pools(const ig_graph *graph, const ig_node *first, int count, ig_text *text)
{
    const ig_window *window = &first->pool.window;
    ig_text_printf(text, "%s pools ", ig_origin_phrase(graph, first->origin).text);
    for (int axis = 0; axis < window->rank; axis++)
        ig_text_printf(text, "%s%" PRId64, axis ? "x" : "", window->taps[axis]);
    ig_text_printf(text, " with a stride of 1, so it hardly shrinks its input: %s becomes %s.",
                   ig_shape_phrase(graph->dims, &first->inputs[0]->type).text,
                   ig_shape_phrase(graph->dims, &first->outputs[0]->type).text);
    if (count > 1) ig_text_printf(text, " The model has %d such pools.", count);
    ig_text_printf(text,
                   " If a pool is meant to halve the size, give it a stride of 2: without that, "
                   "each one makes the layers after it do %d times the work",
                   1 << window->rank);
}

ingot_status ig_add_cautions(ig_graph *graph, const ig_logger *logger, ingot_error *error)
{
    const ig_node *first = NULL;
    int pools = 0, before_convolutions = 0;
    for (int i = 0; i < graph->body.node_count; i++) {
        const ig_node *node = graph->body.nodes[i];
        if (lacks_a_stride(node) && pools++ == 0) first = node;
        if (node->op == IG_OP_CONV) before_convolutions = pools;
    }
    if (!first || before_convolutions == 0) return INGOT_OK;
    ig_text text = {0};
    ig_builder b;
    ig_builder_init(&b, graph);
    describe_pools(graph, first, before_convolutions, &text);
    ig_add_metadata(&b, INGOT_CAUTION_KEY, ig_text_string(&text));
    if (logger) ig_log(logger, INGOT_LOG_WARNING, "%s", ig_text_string(&text));
    ingot_status status = text.failed ? IG_NO_MEMORY(error) : ig_builder_status(&b, error);
    ig_text_free(&text);
    return status;
}
