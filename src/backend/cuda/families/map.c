/* kernels/map.cu */
#include "backend/cuda/emit/program.h"
#include "backend/cuda/family.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 256, VECTOR_BYTES = 16, USUAL_LANES = 8, LONG_PROGRAM = 48 };
/* ACROSS is an axis for neighbouring threads to walk, in place of the lanes' own; or -1. */
enum { LANES, ITEMS, ACROSS };

static ig_loops loops_of(const ig_step *step, int across)
{
    const ig_value *result = step->node->outputs[0];
    int order[INGOT_MAX_RANK], count = ig_order_axes(step->graph->dims, result, &result->type, 0,
                                                     result->type.rank, order);
    int lane_axis = count ? order[0] : -1;
    for (int i = 1; i < count; i++) {
        if (order[i] != across) continue;
        memmove(order + 1, order, i * sizeof *order);
        order[0] = across;
    }
    return ig_make_loops(step, &result->type, order, count, lane_axis);
}

/* The contiguous axis of an input that the map transposes; or -1. */
static int transposed_axis(const ig_node *node, int lane_axis)
{
    for (int i = 0; lane_axis >= 0 && i < node->epilogue.count; i++) {
        if (node->epilogue.instrs[i].op != IG_LOAD) continue;
        const ig_value *input = node->inputs[node->epilogue.instrs[i].input];
        for (int axis = 0; axis < input->type.rank; axis++)
            if (axis != lane_axis && input->place.strides[axis] == IG_ONE &&
                input->place.strides[lane_axis] != IG_ZERO)
                return axis;
    }
    return -1;
}

static void propose(ig_proposal *p)
{
    const ig_node *node = p->step->node;
    if (node->op != IG_OP_MAP) return;
    const ig_dims *pool = p->step->graph->dims;
    const ig_value *result = node->outputs[0];
    ig_loops loops = loops_of(p->step, -1);
    int widest =
        ig_lanes_that_fit(pool, &loops, VECTOR_BYTES / (int)ingot_dtype_size(result->type.dtype));
    ig_point point = {&result->type, ig_loop_heads(&loops), loops.lane_axis, widest, false};
    int lanes = ig_lane_alignment(pool, result, &point),
        across = transposed_axis(node, loops.lane_axis);
    int items = node->epilogue.count > LONG_PROGRAM ? 1 : (int)ig_max(2, USUAL_LANES / 2 / lanes);

    /* With a whole short row in one thread, index arithmetic on its coordinate is done at compile
     * time. */
    if (ig_program_uses(node->epilogue, IG_FETCH) && loops.count &&
        ig_dim_const_or(pool, result->type.dims[loops.lane_axis], 0) == 2 * lanes)
        ig_propose(p, 2 * lanes, 1, -1);
    if (across >= 0 && lanes > 1) ig_propose(p, lanes, 1, across);
    ig_propose(p, lanes, items, -1);
    ig_propose(p, lanes, items == 1 ? 2 : 1, -1);
    if (lanes > USUAL_LANES) ig_propose(p, USUAL_LANES, items, -1);
    if (lanes < widest) ig_propose(p, lanes, 2 * items, -1);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)step;
    snprintf(info->name, sizeof info->name, "map %dx%d%s", tactic->knobs[ITEMS],
             tactic->knobs[LANES], tactic->knobs[ACROSS] >= 0 ? " transposing" : "");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    ig_loops loops = loops_of(e->step, tactic->knobs[ACROSS]);
    e->bakes_sizes = true;
    e->lanes = tactic->knobs[LANES];
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "ITEMS", tactic->knobs[ITEMS]);
    ig_emit_index_types(e, &e->step->node->outputs[0]->type);
    ig_emit_item_epilogue(e, &loops, "");
    ig_include(e, ig_cuda_source_map);
    ig_add_entry(e, "map", 0);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    ig_loops loops = loops_of(b->step, b->tactic->knobs[ACROSS]);
    int64_t items = ig_loops_count(&loops, b->tactic->knobs[LANES], b->operands->dim_values);
    b->blocks = ig_ceil_div(items, THREADS * b->tactic->knobs[ITEMS]);
    b->threads = THREADS;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_map = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .bind = bind,
};
