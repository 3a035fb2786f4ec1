/* kernels/matmul_plain.cu */
#include "backend/cuda/families/plain_tiles.h"
#include "backend/cuda/kernels/arguments.cuh"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_MATMUL) return;
    ig_tensor result = ig_tensor_dense(&p->step->node->outputs[0]->type, p->dim_values, NULL);
    int64_t batch;
    if (!ig_checked_product(result.dims, result.rank - 2, &batch)) batch = 1;
    ig_propose_plain_tiles(p, batch, ig_max(result.dims[result.rank - 2], 1),
                           ig_max(result.dims[result.rank - 1], 1), 3);
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    ig_value *const *inputs = e->step->node->inputs;
    int rank = inputs[0]->type.rank;
    ig_define(e, "LEFT_DEPTH_CONTIGUOUS", inputs[0]->place.strides[rank - 2] != IG_ONE);
    ig_define(e, "RIGHT_DEPTH_CONTIGUOUS", inputs[1]->place.strides[rank - 1] != IG_ONE);
    ig_write_plain_tile(e, tactic, IG_PLAIN_LANES);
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
    const ig_tensor *left = &b->operands->inputs[0], *result = &b->operands->outputs[0];
    int rank = result->rank;
    int64_t rows = result->dims[rank - 2], columns = result->dims[rank - 1],
            depth = left->dims[rank - 1];
    int64_t all_rows = ig_tensor_count(result) / columns;
    if (ig_max(all_rows, ig_max(columns, depth)) > INT32_MAX / 2)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a matrix product on a GPU takes sizes under 2^30; use a smaller batch");
    ig_matmul_arguments *arguments = b->arguments;
    *arguments =
        (ig_matmul_arguments){.left = operand_of(left, rank - 2, rank - 1),
                              .right = operand_of(&b->operands->inputs[1], rank - 1, rank - 2),
                              .batch_rank = rank - 2,
                              .rows = (int)rows,
                              .columns = (int)columns,
                              .depth = (int)depth};
    for (int i = 0; i < rank - 2; i++) arguments->batch_dims[i] = (int)result->dims[rank - 3 - i];
    ig_bind_plain_tile(b, all_rows / rows, rows, columns);
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_matmul_plain = {
    .propose = propose,
    .describe = ig_describe_plain_tile,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_matmul_arguments),
    .bind = bind,
};
