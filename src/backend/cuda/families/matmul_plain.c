/* kernels/matmul_plain.cu */
#include "backend/cuda/families/tiles.h"
#include "backend/cuda/kernels/arguments.cuh"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

enum { STEP_DEPTH = 16, MOST_PROPOSED = 3 };

static ig_tiled_problem problem_of(const ig_node *node, const int64_t *dim_values)
{
    ig_tensor result = ig_tensor_dense(&node->outputs[0]->type, dim_values, NULL);
    int last = result.rank - 1;
    ig_tiled_problem problem = {
        .rows = ig_max(result.dims[last - 1], 1),
        .columns = ig_max(result.dims[last], 1),
        .steps = ig_ceil_div(dim_values[node->inputs[0]->type.dims[last]], STEP_DEPTH)};
    if (!ig_checked_product(result.dims, last - 1, &problem.batch)) problem.batch = 1;
    return problem;
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_MATMUL) return;
    ig_tiled_problem problem = problem_of(p->step->node, p->dim_values);
    ig_propose_tiles(p, &ig_plain_tiles, &problem, MOST_PROPOSED);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)step;
    ig_describe_tile(&ig_plain_tiles, tactic, info);
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    ig_value *const *inputs = e->step->node->inputs;
    int rank = inputs[0]->type.rank;
    ig_define(e, "LEFT_DEPTH_CONTIGUOUS", inputs[0]->place.strides[rank - 2] != IG_ONE);
    ig_define(e, "RIGHT_DEPTH_CONTIGUOUS", inputs[1]->place.strides[rank - 1] != IG_ONE);
    ig_write_tile(e, &ig_plain_tiles.tiles[tactic->knobs[IG_TILE]], IG_TILE_LANES, IG_TILE_LANES);
    ig_code(e, "typedef float Sum;\n");
    ig_include(e, ig_cuda_source_tiles);
    ig_include(e, ig_cuda_source_matmul_plain);
    ig_add_entry(e, "matmul", 0);
}

static ig_matrix_operand operand_of(const ig_tensor *tensor, int outer_axis, int depth_axis)
{
    ig_matrix_operand operand = {
        tensor->data, {0}, tensor->strides[outer_axis], tensor->strides[depth_axis]};
    for (int i = 0; i < tensor->rank - 2; i++)
        operand.batch_strides[i] = tensor->strides[tensor->rank - 3 - i];
    return operand;
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_tile *tile = &ig_plain_tiles.tiles[b->tactic->knobs[IG_TILE]];
    const ig_tensor *inputs = b->operands->inputs;
    int last = inputs[0].rank - 1;
    ig_tiled_problem problem = problem_of(b->step->node, b->operands->dim_values);
    if (ig_max(problem.batch * problem.rows, ig_max(problem.columns, inputs[0].dims[last])) >
        INT32_MAX / 2)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a matrix product on a GPU takes sizes under 2^30; use a smaller batch");
    ig_matmul_arguments *arguments = b->arguments;
    *arguments = (ig_matmul_arguments){.left = operand_of(&inputs[0], last - 1, last),
                                       .right = operand_of(&inputs[1], last, last - 1),
                                       .batch_rank = last - 1,
                                       .rows = (int)problem.rows,
                                       .columns = (int)problem.columns,
                                       .depth = (int)inputs[0].dims[last]};
    for (int i = 0; i < last - 1; i++) arguments->batch_dims[i] = (int)inputs[0].dims[last - 2 - i];
    b->blocks = ig_tile_count(tile, &problem);
    b->threads = (unsigned)tile->threads;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_matmul_plain = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_matmul_arguments),
    .bind = bind,
    .tile_count = IG_PLAIN_TILE_COUNT,
};
