/* Finds a graph's outputs, and the order in which to lower their ancestors. */
#include "import/tensorflow/graph_def.h"

#include <stdlib.h>
#include <string.h>

typedef enum { UNSEEN, OPEN, DONE } mark;

typedef struct {
    ig_tf_node *node;
    int next; /* of what it needs */
} visit;

ig_tf_node *ig_tf_next_iteration(const ig_tf_node *node)
{
    for (int i = 0; ig_tf_is(node, "Merge") && i < node->input_count; i++)
        if (ig_tf_is(node->inputs[i].node, "NextIteration")) return node->inputs[i].node;
    return NULL;
}

/* Its inputs, its pivot, and for an Exit the loop's body. NULL where there is none, and for the
 * edge that closes a loop. */
static ig_tf_node *need_of(const ig_tf_node *node, int index)
{
    if (index == node->input_count) return node->pivot.node;
    if (index < node->input_count) {
        ig_tf_node *input = node->inputs[index].node;
        return ig_tf_is(input, "NextIteration") && ig_tf_is(node, "Merge") ? NULL : input;
    }
    if (!ig_tf_is(node, "Exit") || !node->input_count) return NULL;
    const ig_tf_node *choice = node->inputs[0].node;
    return choice->input_count ? ig_tf_next_iteration(choice->inputs[0].node) : NULL;
}

static bool is_output(const ig_tf_node *node)
{
    static const char *const NO_RESULTS[] = {"Assert", "NoOp",   "Const", "Placeholder",
                                             "Exit",   "Switch", "Save",  "PlaceholderWithDefault"};
    for (size_t i = 0; i < IG_COUNT(NO_RESULTS); i++)
        if (ig_tf_is(node, NO_RESULTS[i])) return false;
    return !node->is_awaited;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(ig_tf_node *const *)a)->name, (*(ig_tf_node *const *)b)->name);
}

static ingot_status list_ancestors(const ig_tf_graph *graph, ig_tf_node *root, mark *marks,
                                   visit *path, ig_tf_plan *plan, ingot_error *error)
{
    path[0] = (visit){root, 0};
    for (int depth = 0; depth >= 0;) {
        visit *v = &path[depth];
        if (v->next == v->node->input_count + 2) {
            marks[v->node - graph->nodes] = DONE;
            plan->order[plan->count++] = v->node;
            depth--;
            continue;
        }
        ig_tf_node *needed = need_of(v->node, v->next++);
        if (!needed || marks[needed - graph->nodes] == DONE) continue;
        if (marks[needed - graph->nodes] == OPEN)
            return IG_FAIL(error, INGOT_INVALID_FILE, "node '%s' depends on itself", needed->name);
        marks[needed - graph->nodes] = OPEN;
        path[++depth] = (visit){needed, 0};
    }
    return INGOT_OK;
}

static void put_inputs_first(ig_tf_plan *plan, ig_tf_node **inputs)
{
    int count = 0;
    for (int i = plan->count; i-- > 0;) {
        if (ig_tf_is(plan->order[i], "Placeholder"))
            inputs[count++] = plan->order[i];
        else
            plan->order[i + count] = plan->order[i];
    }
    qsort(inputs, (size_t)count, sizeof *inputs, by_name);
    memcpy(plan->order, inputs, (size_t)count * sizeof *inputs);
}

ingot_status ig_tf_make_plan(const ig_tf_graph *graph, ig_arena *arena, ig_tf_plan *plan,
                             ingot_error *error)
{
    size_t count = (size_t)graph->node_count;
    *plan = (ig_tf_plan){.outputs = IG_ARENA_NEW(arena, ig_tf_node *, count),
                         .order = IG_ARENA_NEW(arena, ig_tf_node *, count)};
    ig_tf_node **inputs = IG_ARENA_NEW(arena, ig_tf_node *, count);
    mark *marks = IG_ARENA_NEW(arena, mark, count);
    visit *path = IG_ARENA_NEW(arena, visit, count);
    if (!plan->outputs || !plan->order || !inputs || !marks || !path) return IG_NO_MEMORY(error);
    for (size_t i = 0; i < count; i++)
        if (is_output(&graph->nodes[i])) plan->outputs[plan->output_count++] = &graph->nodes[i];
    qsort(plan->outputs, (size_t)plan->output_count, sizeof *plan->outputs, by_name);
    for (int i = 0; i < plan->output_count; i++)
        IG_TRY(list_ancestors(graph, plan->outputs[i], marks, path, plan, error));
    put_inputs_first(plan, inputs);
    return INGOT_OK;
}
