#include "passes/layout.h"

#include "base/sizes.h"
#include "passes/views.h"

#include <stdlib.h>

/* Depths are multiples of this, which leaves room to order the pieces of a split axis. */
#define LEVEL (INT64_C(1) << 32)

ig_layout ig_row_major(int rank)
{
    ig_layout layout = {.known = true};
    for (int axis = 0; axis < rank; axis++) layout.depth[axis] = (rank - axis) * LEVEL;
    return layout;
}

ig_layout ig_channels_last(int rank)
{
    ig_layout layout = ig_row_major(rank);
    for (int axis = 0; axis < rank; axis++) layout.depth[axis] += LEVEL;
    layout.depth[1] = LEVEL;
    layout.padded = true;
    return layout;
}

static int64_t sorting_depth(const ig_layout *layout, int axis)
{
    return layout->depth[axis] ? layout->depth[axis] : INT64_MAX;
}

void ig_layout_order(const ig_layout *layout, int rank, int *order)
{
    for (int count = 0; count < rank; count++) {
        int axis = rank - 1 - count, at = count;
        for (; at > 0 && sorting_depth(layout, order[at - 1]) > sorting_depth(layout, axis); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

static ig_layout levelled(ig_layout layout, int rank)
{
    int order[INGOT_MAX_RANK];
    ig_layout_order(&layout, rank, order);
    for (int i = 0; i < rank; i++)
        if (layout.depth[order[i]]) layout.depth[order[i]] = (i + 1) * LEVEL;
    return layout;
}

static ig_layout after_view(const ig_dims *pool, const ig_node *view, const ig_layout *source)
{
    ig_layout layout = {.known = source->known};
    int rank = view->outputs[0]->type.rank;
    for (int axis = 0; axis < rank; axis++) {
        int from = view->view.source[axis];
        int64_t step =
            ig_min(llabs(ig_dim_const_or(pool, view->view.step[axis], LEVEL)), LEVEL - 1);
        if (from >= 0 && source->depth[from]) layout.depth[axis] = source->depth[from] + step;
    }
    return levelled(layout, rank);
}

static void lower_depth(int64_t *depth, int64_t to)
{
    if (to && (!*depth || to < *depth)) *depth = to;
}

static ig_layout before_view(const ig_node *view, const ig_layout *result)
{
    ig_layout layout = {.known = result->known, .padded = result->padded};
    for (int axis = 0; axis < view->outputs[0]->type.rank; axis++)
        if (view->view.source[axis] >= 0)
            lower_depth(&layout.depth[view->view.source[axis]], result->depth[axis]);
    return layout;
}

/* Each run of axes goes, row-major, where the innermost axis of its counterpart is. */
static ig_layout across_reshape(ig_dims *pool, const ig_type *from, const ig_layout *known,
                                const ig_type *to)
{
    ig_layout layout = {.known = known->known};
    ig_axis_runs runs = ig_match_axes(pool, from, to);
    for (int run = 0, i = 0, j = 0; run < runs.count; run++) {
        int64_t depth = 0;
        for (; i < runs.from_end[run]; i++)
            if (from->dims[i] != IG_ONE) lower_depth(&depth, known->depth[i]);
        for (; j < runs.to_end[run]; j++) layout.depth[j] = depth;
    }
    return levelled(layout, to->rank);
}

static void wish(ig_layout *layouts, const ig_value *value, ig_layout layout)
{
    if (!layouts[value->id].known) layouts[value->id] = layout;
}

static void pass_wishes_back(ig_rewriter *rw, ig_layout *layouts, const ig_node *node)
{
    const ig_value *result = node->outputs[0];
    const ig_layout *wanted = &layouts[result->id];
    switch (node->op) {
    case IG_OP_CONV: layouts[node->inputs[0]->id] = ig_channels_last(result->type.rank); break;
    case IG_OP_ATTENTION:
        for (int i = 0; i < ig_operand_count(node); i++)
            wish(layouts, node->inputs[i], ig_row_major(result->type.rank));
        break;
    case IG_OP_VIEW: wish(layouts, node->inputs[0], before_view(node, wanted)); break;
    case IG_OP_RESHAPE:
        wish(layouts, node->inputs[0],
             across_reshape(rw->b.dims, &result->type, wanted, &node->inputs[0]->type));
        break;
    case IG_OP_CONCAT:
        for (int i = 0; i < node->input_count; i++) wish(layouts, node->inputs[i], *wanted);
        break;
    default: break;
    }
}

static int ordered_axes(const ig_layout *layout, const ig_type *type)
{
    int count = 0;
    for (int axis = 0; axis < type->rank; axis++)
        count += layout->depth[axis] && type->dims[axis] != IG_ONE;
    return count;
}

/* Each of the result's axes goes where the fetched axis is whose index it moves. */
static ig_layout after_fetch(const ig_instr *fetch, const unsigned *moved_by,
                             const ig_layout *source)
{
    ig_layout layout = {.known = true};
    for (int index = 0; index < fetch->arg_count; index++)
        for (int axis = 0; axis < INGOT_MAX_RANK; axis++)
            if (moved_by[fetch->args[index]] >> axis & 1)
                lower_depth(&layout.depth[axis], source->depth[index]);
    return layout;
}

/* The layout of the input that orders the most axes. */
static ig_layout follow_program(ig_rewriter *rw, const ig_layout *layouts, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    ig_program program = node->prologue.count ? node->prologue : node->epilogue;
    ig_layout best = {.known = true};
    unsigned *moved_by = ig_scratch(rw, program.count, sizeof *moved_by);
    for (int i = 0; moved_by && i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        if (instr->op == IG_COORD) moved_by[i] = 1u << instr->axis;
        for (int a = 0; a < instr->arg_count; a++) moved_by[i] |= moved_by[instr->args[a]];
        if (instr->op != IG_LOAD && instr->op != IG_FETCH) continue;
        ig_layout layout = layouts[node->inputs[instr->input]->id];
        if (instr->op == IG_FETCH) layout = after_fetch(instr, moved_by, &layout);
        if (ordered_axes(&layout, type) > ordered_axes(&best, type)) best = layout;
    }
    return levelled(best, type->rank);
}

static ig_layout inherited(ig_rewriter *rw, const ig_layout *layouts, const ig_node *node)
{
    ig_layout layout = node->op == IG_OP_MAP || node->op == IG_OP_REDUCE
                           ? follow_program(rw, layouts, node)
                           : layouts[node->inputs[0]->id];
    layout.padded = false;
    /* An axis that nothing orders is safest in its own place, if the others are row-major too. */
    const ig_type *type = &node->outputs[0]->type;
    for (int axis = 0; axis < type->rank; axis++)
        for (int later = axis + 1; later < type->rank; later++)
            if (layout.depth[axis] && layout.depth[axis] < layout.depth[later] &&
                type->dims[axis] != IG_ONE && type->dims[later] != IG_ONE)
                return layout;
    return ig_row_major(type->rank);
}

static ig_layout settle(ig_rewriter *rw, const ig_layout *layouts, const ig_node *node,
                        const ig_value *result)
{
    switch (node->op) {
    case IG_OP_INPUT:
    case IG_OP_CONST:
    case IG_OP_MASKED_MAX:
    case IG_OP_TOP_K:
    case IG_OP_NMS:
    case IG_OP_FRAMES:
    case IG_OP_SCATTER:
    case IG_OP_PREFIX:
    case IG_OP_SORT:
    case IG_OP_COMPACT:
    case IG_OP_PLUGIN:
    case IG_OP_MATMUL: return ig_row_major(result->type.rank);
    case IG_OP_CONV: return ig_channels_last(result->type.rank);
    case IG_OP_VIEW: return after_view(rw->b.dims, node, &layouts[node->inputs[0]->id]);
    default: break;
    }
    if (layouts[result->id].known) return levelled(layouts[result->id], result->type.rank);
    if (node->op == IG_OP_ATTENTION) return ig_row_major(result->type.rank);
    if (node->op != IG_OP_RESHAPE) return inherited(rw, layouts, node);
    return across_reshape(rw->b.dims, &node->inputs[0]->type, &layouts[node->inputs[0]->id],
                          &result->type);
}

const ig_layout *ig_choose_layouts(ig_rewriter *rw)
{
    const ig_region *body = &rw->old->body;
    ig_layout *layouts = ig_scratch(rw, rw->old->value_count, sizeof *layouts);
    for (int n = body->node_count - 1; layouts && n >= 0; n--)
        if (ig_is_live(rw, body->nodes[n])) pass_wishes_back(rw, layouts, body->nodes[n]);
    for (int n = 0; layouts && n < body->node_count; n++)
        for (int i = 0; i < body->nodes[n]->output_count; i++) {
            const ig_value *result = body->nodes[n]->outputs[i];
            layouts[result->id] = settle(rw, layouts, body->nodes[n], result);
        }
    return layouts;
}
