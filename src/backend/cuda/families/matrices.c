#include "backend/cuda/families/matrices.h"

#include "base/sizes.h"

ig_matrix_operand ig_matrix_operand_of(const ig_tensor *tensor, int outer_axis, int depth_axis)
{
    ig_matrix_operand operand = {
        tensor->data, {0}, tensor->strides[outer_axis], tensor->strides[depth_axis]};
    for (int i = 0; i < tensor->rank - 2; i++)
        operand.batch_strides[i] = tensor->strides[tensor->rank - 3 - i];
    return operand;
}

ingot_status ig_bind_matrix_batch(const ig_binding *binding, int64_t depth, ig_matrix_batch *batch,
                                  ingot_error *error)
{
    const ig_tensor *result = &binding->operands->outputs[0];
    int64_t columns = result->dims[result->rank - 1], all_rows = ig_tensor_count(result) / columns;
    if (ig_max(all_rows, ig_max(columns, depth)) > INT32_MAX / 2)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "a matrix product on a GPU takes sizes under 2^30; use a smaller batch");
    batch->rank = result->rank - 2;
    batch->count = (int)(all_rows / result->dims[batch->rank]);
    for (int i = 0; i < batch->rank; i++) batch->dims[i] = (int)result->dims[batch->rank - 1 - i];
    return INGOT_OK;
}
