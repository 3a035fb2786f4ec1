/* kernels/reduce.cu */
#include "backend/cuda/emit/program.h"
#include "backend/cuda/family.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <math.h>
#include <stdio.h>

enum {
    THREADS = 256,
    VECTOR_BYTES = 16,
    MAX_LANES = 8,
    THREADS_TO_FILL_MULTIPROCESSOR = 1024,
    MIN_TEAMS_ACROSS = 4
};
enum { LANES, TEAM };

typedef struct {
    ig_type domain;
    const ig_value *main; /* whose order in memory the loops follow */
    ig_loops items, steps;
    bool rows;
} nest;

static int moving_axes(const ig_value *tensor)
{
    int count = 0;
    for (int axis = 0; axis < tensor->type.rank; axis++)
        count += tensor->place.strides[axis] != IG_ZERO;
    return count;
}

static nest nest_of(const ig_step *step)
{
    const ig_node *node = step->node;
    const ig_dims *pool = step->graph->dims;
    nest n = {ig_reduce_domain(node), .main = node->outputs[0]};
    for (int i = 0; i < node->prologue.count; i++) {
        const ig_instr *instr = &node->prologue.instrs[i];
        if (instr->op == IG_LOAD && moving_axes(node->inputs[instr->input]) > moving_axes(n.main))
            n.main = node->inputs[instr->input];
    }
    int rank = node->outputs[0]->type.rank, order[INGOT_MAX_RANK];
    int lane_axis = ig_order_axes(pool, n.main, &n.domain, 0, n.domain.rank, order) ? order[0] : -1;
    n.rows = lane_axis >= rank;
    int count = ig_order_axes(pool, n.main, &n.domain, 0, rank, order);
    n.items = ig_make_loops(step, &n.domain, order, count, n.rows ? -1 : lane_axis);
    count = ig_order_axes(pool, n.main, &n.domain, rank, n.domain.rank, order);
    n.steps = ig_make_loops(step, &n.domain, order, count, n.rows ? lane_axis : -1);
    return n;
}

static ig_point term_point(const nest *n, int lanes)
{
    return (ig_point){&n->domain, ig_loop_heads(&n->items) | ig_loop_heads(&n->steps),
                      n->rows ? n->steps.lane_axis : n->items.lane_axis, lanes, false};
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_REDUCE) return;
    const ig_dims *pool = p->step->graph->dims;
    nest n = nest_of(p->step);
    int widest =
        (int)ig_min(MAX_LANES, VECTOR_BYTES / (int64_t)ingot_dtype_size(n.main->type.dtype));
    ig_point point = term_point(&n, ig_lanes_that_fit(pool, n.rows ? &n.steps : &n.items, widest));
    int lanes = ig_lane_alignment(pool, n.main, &point);
    int64_t items = ig_loops_count(&n.items, lanes, p->dim_values),
            steps = ig_loops_count(&n.steps, lanes, p->dim_values);
    int64_t wanted = ig_ceil_div((int64_t)p->card->multiprocessors * THREADS_TO_FILL_MULTIPROCESSOR,
                                 ig_max(items, 1));
    int most = n.rows || items < MIN_TEAMS_ACROSS ? THREADS : THREADS / MIN_TEAMS_ACROSS, team = 1;
    while (team < most && 2 * team <= steps && team < ig_max(wanted, n.rows ? 32 : 1)) team *= 2;
    ig_propose(p, lanes, team);
    ig_propose(p, lanes, (int)ig_max(team / 4, 1));
    if (4 * team <= steps) ig_propose(p, lanes, (int)ig_min(4 * team, THREADS));
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    snprintf(info->name, sizeof info->name, "reduce %s %dx%d",
             nest_of(step).rows ? "rows" : "columns", tactic->knobs[TEAM], tactic->knobs[LANES]);
}

static void emit_fold(ig_emitter *e, ig_reduce_kind kind, ingot_dtype dtype)
{
    static const struct {
        const char *op, *bool_op;
        double identity;
    } folds[] = {[IG_REDUCE_SUM] = {"add", "or", 0},
                 [IG_REDUCE_PRODUCT] = {"mul", "and", 1},
                 [IG_REDUCE_MAX] = {"max", "or", -INFINITY},
                 [IG_REDUCE_MIN] = {"min", "and", INFINITY}};
    ig_code(e, "typedef %s Sum;\n#define FOLD op_%s\n#define IDENTITY Cast<Sum>::from(",
            ig_register_name(dtype), dtype == INGOT_BOOL ? folds[kind].bool_op : folds[kind].op);
    bool is_false = dtype == INGOT_BOOL && folds[kind].identity < 0;
    ig_emit_constant(e, INGOT_FLOAT32, (ig_scalar){.real = is_false ? 0 : folds[kind].identity});
    ig_code(e, ")\n");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    const ig_node *node = e->step->node;
    nest n = nest_of(e->step);
    e->bakes_sizes = true;
    e->lanes = tactic->knobs[LANES];
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "TEAM", tactic->knobs[TEAM]);
    ig_define(e, "ROWS", n.rows);
    ig_emit_index_types(e, &n.domain);
    emit_fold(e, node->reduce.kind, node->prologue.instrs[node->prologue.count - 1].type);

    ig_point point = term_point(&n, e->lanes);
    ig_emit_count(e, "step_count", &n.steps);
    ig_code(e, "INLINE int term(const Operands &o, Item item, Item step, Sum *results)\n{\n");
    ig_emit_coordinates(e, &n.items, "item");
    ig_emit_coordinates(e, &n.steps, "step");
    ig_emit_program(e, node->prologue, &point);
    ig_code(e, "    return %s;\n}\n", point.lane_axis < 0 ? "1" : "count");
    ig_emit_item_epilogue(e, &n.items, "const Sum *sums, ");
    ig_include(e, ig_cuda_source_reduce);
    ig_add_entry(e, "reduce", 0);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    nest n = nest_of(b->step);
    b->blocks =
        ig_ceil_div(ig_loops_count(&n.items, b->tactic->knobs[LANES], b->operands->dim_values),
                    THREADS / b->tactic->knobs[TEAM]);
    b->threads = THREADS;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_reduce = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .bind = bind,
};
