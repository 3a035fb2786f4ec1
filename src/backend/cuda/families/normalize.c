/* kernels/normalize.cu */
#include "backend/cuda/emit/program.h"
#include "backend/cuda/family.h"
#include "backend/cuda/kernels/arguments.cuh"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum {
    THREADS = 256,
    VECTOR_BYTES = 16,
    MAX_LANES = 8,
    USUAL_HELD = 4,
    MAX_HELD = 8,
    LINE_BYTES = 128,
    BLOCKS_TO_FILL_MULTIPROCESSOR = 4
};
/* BLOCKS is 0, or about how many there should be in all, for which items are split. */
enum { LANES, TEAM, HELD, BLOCKS };

typedef struct {
    ig_loops items, steps;
    bool rows;
} nest;

static ig_loops loops_among(const ig_step *step, const int *order, int count, unsigned axes)
{
    int own[INGOT_MAX_RANK], own_count = 0;
    for (int i = 0; i < count; i++)
        if (axes >> order[i] & 1) own[own_count++] = order[i];
    return ig_make_loops(step, &step->node->inputs[0]->type, own, own_count,
                         own_count && own[0] == order[0] ? order[0] : -1);
}

static nest nest_of(const ig_step *step)
{
    const ig_value *x = step->node->inputs[0];
    int order[INGOT_MAX_RANK],
        count = ig_order_axes(step->graph->dims, x, &x->type, 0, x->type.rank, order);
    nest n = {.items = loops_among(step, order, count, ~step->node->normalize.axes),
              .steps = loops_among(step, order, count, step->node->normalize.axes)};
    n.rows = n.steps.lane_axis >= 0;
    return n;
}

static ig_point point_of(const ig_step *step, const nest *n, int lanes)
{
    return (ig_point){&step->node->inputs[0]->type,
                      ig_loop_heads(&n->items) | ig_loop_heads(&n->steps),
                      n->rows ? n->steps.lane_axis : n->items.lane_axis, lanes, false};
}

static int power_of_two_for(int64_t count, int most)
{
    int power = 1;
    while (power < count && power < most) power *= 2;
    return power;
}

typedef struct {
    int lanes;
    int64_t items, steps;
    bool fixed;
} problem;

static void propose_team(ig_proposal *p, const problem *sizes, int team)
{
    int64_t each = ig_ceil_div(sizes->steps, team),
            blocks = ig_ceil_div(sizes->items, THREADS / team);
    int held = sizes->fixed && each <= MAX_HELD ? (int)each : USUAL_HELD,
        filling = p->card->multiprocessors * BLOCKS_TO_FILL_MULTIPROCESSOR;
    bool splits = 4 * blocks <= filling && each > 2 * MAX_HELD;
    if (splits) ig_propose(p, sizes->lanes, team, held, filling);
    ig_propose(p, sizes->lanes, team, held, 0);
    if (splits || p->step->every_tactic) ig_propose(p, sizes->lanes, team, held, 2 * filling);
}

static bool has_fixed_count(const ig_dims *pool, const ig_node *node)
{
    const ig_type *type = &node->inputs[0]->type;
    for (int axis = 0; axis < type->rank; axis++)
        if ((node->normalize.axes >> axis & 1) && !ig_dim_is_const(pool, type->dims[axis], NULL))
            return false;
    return true;
}

static void propose(ig_proposal *p)
{
    if (!ig_is_normalize(p->step->node)) return;
    const ig_dims *pool = p->step->graph->dims;
    const ig_value *x = p->step->node->inputs[0];
    nest n = nest_of(p->step);
    int element_bytes = (int)ingot_dtype_size(x->type.dtype),
        widest = (int)ig_min(MAX_LANES, VECTOR_BYTES / element_bytes);
    ig_point point =
        point_of(p->step, &n, ig_lanes_that_fit(pool, n.rows ? &n.steps : &n.items, widest));
    problem sizes = {.lanes = ig_lane_alignment(pool, x, &point),
                     .fixed = has_fixed_count(pool, p->step->node)};
    sizes.items = ig_max(ig_loops_count(&n.items, sizes.lanes, p->dim_values), 1);
    sizes.steps = ig_max(ig_loops_count(&n.steps, sizes.lanes, p->dim_values), 1);
    /* Across columns, neighbouring teams should read a whole line of the cache between them. */
    int most = n.rows ? THREADS
                      : THREADS / power_of_two_for(sizes.items,
                                                   LINE_BYTES / (sizes.lanes * element_bytes));
    int team = power_of_two_for(ig_ceil_div(sizes.steps, USUAL_HELD), most);
    propose_team(p, &sizes, team);
    if (team < THREADS && team < sizes.steps)
        propose_team(p, &sizes, (int)ig_min(team * (n.rows ? 2 : 4), THREADS));
    if (team > 1 && sizes.steps <= (int64_t)team / 2 * MAX_HELD) propose_team(p, &sizes, team / 2);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    int used = snprintf(info->name, sizeof info->name, "%s %dx%dx%d",
                        nest_of(step).rows ? "rows" : "columns", tactic->knobs[TEAM],
                        tactic->knobs[HELD], tactic->knobs[LANES]);
    if (tactic->knobs[BLOCKS])
        snprintf(info->name + used, sizeof info->name - (size_t)used, " in %d blocks",
                 tactic->knobs[BLOCKS]);
}

static void open_function(ig_emitter *e, const nest *n, const char *name, const char *parameters)
{
    ig_code(e, "INLINE %s(const Operands &o, Item item, Item step, %s)\n{\n", name, parameters);
    ig_emit_coordinates(e, &n->items, "item");
    ig_emit_coordinates(e, &n->steps, "step");
}

static void emit_accesses(ig_emitter *e, const nest *n)
{
    const ig_node *node = e->step->node;
    ig_point point = point_of(e->step, n, e->lanes);
    open_function(e, n, "int load", "bool present, Lanes<Input> &values");
    ig_code(e, "    values = {};\n    if (present) values = ");
    ig_emit_read(e, node->inputs[0], &point);
    ig_code(e, ";\n    return present ? %s : 0;\n}\n", point.lane_axis < 0 ? "1" : "count");
    open_function(e, n, "void compute", "const float *sums, Result *results");
    ig_emit_program(e, node->epilogue, &point);
    ig_code(e, "}\n");
    open_function(e, n, "void store", "const Result *results");
    ig_emit_write(e, node->outputs[0], &point);
    ig_code(e, "}\n");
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
    ig_define(e, "HELD", tactic->knobs[HELD]);
    ig_define(e, "SPLIT", tactic->knobs[BLOCKS] > 0);
    ig_define(e, "ROWS", n.rows);
    ig_define(e, "SOFTMAX", node->op == IG_OP_SOFTMAX);
    ig_code(e, "#define EPSILON ");
    ig_emit_constant(e, INGOT_FLOAT32, (ig_scalar){.real = node->normalize.epsilon});
    ig_code(e, "\ntypedef %s Input;\ntypedef %s Result;\n",
            ig_storage_name(node->inputs[0]->type.dtype),
            ig_register_name(node->outputs[0]->type.dtype));
    ig_emit_index_types(e, &node->inputs[0]->type);
    ig_emit_count(e, "item_count", &n.items);
    ig_emit_count(e, "step_count", &n.steps);
    emit_accesses(e, &n);
    ig_include(e, ig_cuda_source_arguments);
    ig_include(e, ig_cuda_source_normalize);
    if (tactic->knobs[BLOCKS]) {
        ig_add_entry(e, "sum_parts", 0);
        ig_add_entry(e, "merge_parts", 0);
    }
    ig_add_entry(e, "normalize", 0);
}

typedef struct {
    int64_t item_blocks, parts;
} grid;

static grid grid_of(const ig_step *step, const ig_tactic *tactic, const int64_t *dim_values)
{
    const int32_t *knobs = tactic->knobs;
    nest n = nest_of(step);
    int64_t blocks = ig_max(
        ig_ceil_div(ig_loops_count(&n.items, knobs[LANES], dim_values), THREADS / knobs[TEAM]), 1);
    int64_t chunks = ig_ceil_div(ig_loops_count(&n.steps, knobs[LANES], dim_values),
                                 (int64_t)knobs[TEAM] * knobs[HELD]);
    return (grid){blocks, ig_max(ig_min(knobs[BLOCKS] / blocks, chunks), 1)};
}

/* A bound that never falls as the sizes rise, since a context reserves for the largest. */
static size_t workspace_bytes(const ig_step *step, const ig_tactic *tactic,
                              const int64_t *dim_values)
{
    const int32_t *knobs = tactic->knobs;
    int64_t blocks = knobs[BLOCKS] + 2 * grid_of(step, tactic, dim_values).item_blocks;
    return knobs[BLOCKS]
               ? (size_t)(blocks * (THREADS / knobs[TEAM]) * (1 + 2 * knobs[LANES])) * sizeof(float)
               : 0;
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    grid sizes = grid_of(b->step, b->tactic, b->operands->dim_values);
    *(ig_normalize_arguments *)b->arguments =
        (ig_normalize_arguments){b->operands->workspace, sizes.parts};
    b->entry = b->pass;
    b->goes_on = b->tactic->knobs[BLOCKS] && b->pass < 2;
    b->blocks = sizes.item_blocks * (b->pass == 1 ? 1 : sizes.parts);
    b->threads = THREADS;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_normalize = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_normalize_arguments),
    .further_passes = 2,
    .bind = bind,
    .workspace_bytes = workspace_bytes,
};
