/* Evaluating one node: the leaves and moves here, the rest by their own files. */
#include "graph/attributes.h"
#include "graph/evaluate.h"
#include "graph/phrase.h"
#include "graph/reference.h"

static ingot_status view_tensor(const ig_job *job, const ig_tensor *shape, ig_tensor *out)
{
    const ig_view *view = &job->node->view;
    const ig_tensor *x = &job->inputs[0];
    *out = ig_dense_like(shape);
    out->data = x->data;
    if (ig_tensor_count(out) == 0) return INGOT_OK;
    int64_t starts[INGOT_MAX_RANK], steps[INGOT_MAX_RANK], offset = 0;
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++) {
        starts[axis] = axis < x->rank ? ig_job_size(job, view->start[axis]) : 0;
        steps[axis] = axis < out->rank ? ig_job_size(job, view->step[axis]) : 0;
    }
    for (int source = 0; source < x->rank; source++) {
        ig_reach reach = ig_reach_from(starts[source]);
        for (int axis = 0; axis < out->rank; axis++)
            if (view->source[axis] == source) ig_extend_reach(&reach, out->dims[axis], steps[axis]);
        if (!ig_reach_is_within(reach, x->dims[source]))
            return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT,
                           "a view of shape %s reaches outside axis %d of %s",
                           ig_sizes_phrase(out->dims, out->rank).text, source,
                           ig_sizes_phrase(x->dims, x->rank).text);
        offset += starts[source] * x->strides[source];
    }
    for (int axis = 0; axis < out->rank; axis++) {
        bool moves = view->source[axis] >= 0 && out->dims[axis] > 1;
        out->strides[axis] = moves ? steps[axis] * x->strides[view->source[axis]] : 0;
    }
    out->data = (char *)x->data + offset * (int64_t)ingot_dtype_size(x->dtype);
    return INGOT_OK;
}

static ingot_status constant_tensor(const ig_job *job, const ig_tensor *shape, ig_tensor *out)
{
    *out = ig_dense_like(shape);
    out->data = (void *)job->node->constant.data;
    if (out->data || ig_tensor_count(out) == 0) return INGOT_OK;
    return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT, "the graph is without its constants");
}

/* Whether the node's result is elements that lie somewhere already. */
static bool is_alias(const ig_node *node)
{
    return node->op == IG_OP_CONST || node->op == IG_OP_VIEW || node->op == IG_OP_RESHAPE;
}

/* For a reshape this is its input, which has the same elements in the same order. */
static ingot_status find_alias(const ig_job *job, const ig_tensor *shape, ig_tensor *out)
{
    if (job->node->op == IG_OP_CONST) return constant_tensor(job, shape, out);
    if (job->node->op == IG_OP_VIEW) return view_tensor(job, shape, out);
    *out = job->inputs[0];
    if (ig_tensor_count(out) == ig_tensor_count(shape)) return INGOT_OK;
    return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT,
                   "a reshape must keep the number of elements");
}

static ingot_status evaluate_dims(const ig_job *job)
{
    const ig_tensor *output = &job->outputs[0];
    ig_cursor at = {0};
    for (int64_t i = 0, count = ig_tensor_count(output); i < count; i++, ig_advance(&at, output))
        ig_set_integer(output->data, output->dtype, at.offset,
                       ig_job_size(job, job->node->contents[i]));
    return INGOT_OK;
}

static ingot_status evaluate_concat(const ig_job *job)
{
    const ig_tensor *output = &job->outputs[0];
    int axis = job->node->concat_axis;
    int64_t start = 0, step = output->strides[axis] * (int64_t)ingot_dtype_size(output->dtype);
    for (int i = 0; i < job->node->input_count; i++) {
        ig_tensor part = *output;
        part.dims[axis] = job->inputs[i].dims[axis];
        if (part.dims[axis] > output->dims[axis] - start)
            return IG_FAIL(job->error, INGOT_INVALID_ARGUMENT,
                           "the parts outgrow their concatenation");
        if (ig_tensor_count(&part) > 0) {
            part.data = (char *)part.data + start * step;
            ig_copy_elements(&part, &job->inputs[i]);
        }
        start += part.dims[axis];
    }
    return INGOT_OK;
}

static ingot_status evaluate(const ig_job *job)
{
    if (is_alias(job->node)) {
        ig_tensor source;
        IG_TRY(find_alias(job, job->outputs, &source));
        ig_copy_elements(job->outputs, &source);
        return INGOT_OK;
    }
    switch (job->node->op) {
    case IG_OP_DIMS: return evaluate_dims(job);
    case IG_OP_MAP: return ig_run_epilogue(job, job->outputs, NULL);
    case IG_OP_REDUCE: return ig_evaluate_reduce(job);
    case IG_OP_CONCAT: return evaluate_concat(job);
    case IG_OP_MATMUL: return ig_evaluate_matmul(job);
    case IG_OP_CONV: return ig_evaluate_conv(job);
    case IG_OP_ATTENTION: return ig_evaluate_attention(job);
    case IG_OP_PAD: return ig_evaluate_pad(job);
    case IG_OP_SOFTMAX:
    case IG_OP_NORM: return ig_evaluate_normalize(job);
    case IG_OP_POOL: return ig_evaluate_pool(job);
    case IG_OP_RESIZE: return ig_evaluate_resize(job);
    case IG_OP_MASKED_MAX:
    case IG_OP_TOP_K: return ig_evaluate_largest(job);
    case IG_OP_NMS: return ig_evaluate_nms(job);
    case IG_OP_FRAMES: return ig_evaluate_frames(job);
    case IG_OP_SCATTER: return ig_evaluate_scatter(job);
    case IG_OP_PREFIX: return ig_evaluate_prefix(job);
    case IG_OP_SORT: return ig_evaluate_sort(job);
    case IG_OP_COMPACT: return ig_evaluate_compact(job);
    case IG_OP_PLUGIN:
        return IG_FAIL(job->error, INGOT_UNSUPPORTED, "the plugin operator '%s' has no reference",
                       job->node->plugin.name);
    default:
        return IG_FAIL(job->error, INGOT_INTERNAL, "'%s' cannot be evaluated on its own",
                       ig_op_name(job->node->op));
    }
}

ingot_status ig_evaluate_node(const ig_node *node, const int64_t *dim_values,
                              const ig_tensor *inputs, const ig_tensor *outputs, ingot_error *error)
{
    ig_arena scratch = {0};
    ingot_status status =
        evaluate(&(ig_job){node, dim_values, NULL, inputs, outputs, &scratch, error});
    ig_arena_free(&scratch);
    return status;
}

void ig_held_release(ig_held *held)
{
    ig_blob_release(held->owner);
    *held = (ig_held){0};
}

static ingot_status allocate(ig_held *held, ingot_error *error)
{
    ig_tensor *tensor = &held->tensor;
    held->owner = ig_blob_create((size_t)ig_tensor_count(tensor) * ingot_dtype_size(tensor->dtype));
    if (!held->owner)
        return IG_FAIL(error, INGOT_OUT_OF_MEMORY, "out of memory for a tensor of shape %s",
                       ig_sizes_phrase(tensor->dims, tensor->rank).text);
    tensor->data = held->owner->data;
    return INGOT_OK;
}

ingot_status ig_make_dense(ig_held *held, ingot_error *error)
{
    if (ig_tensor_is_dense(&held->tensor)) return INGOT_OK;
    ig_held dense = {.tensor = ig_dense_like(&held->tensor)};
    IG_TRY(allocate(&dense, error));
    ig_copy_elements(&dense.tensor, &held->tensor);
    ig_held_release(held);
    *held = dense;
    return INGOT_OK;
}

static ig_tensor result_shape(const ig_job *job, int result)
{
    const ig_type *type = &job->node->outputs[result]->type;
    ingot_shape shape = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        shape.dims[axis] = ig_job_size(job, type->dims[axis]);
    return ig_tensor_of_shape(type->dtype, &shape, NULL);
}

static ingot_status hold_alias(const ig_job *job, const ig_held *const *inputs, ig_held *output)
{
    const ig_node *node = job->node;
    ig_tensor shape = result_shape(job, 0);
    IG_TRY(find_alias(job, &shape, &output->tensor));
    output->owner =
        ig_blob_retain(node->op == IG_OP_CONST ? node->constant.owner : inputs[0]->owner);
    if (node->op != IG_OP_RESHAPE) return INGOT_OK;
    IG_TRY(ig_make_dense(output, job->error));
    shape.data = output->tensor.data;
    output->tensor = shape;
    return INGOT_OK;
}

static ingot_status hold_results(ig_job *job, const ig_held *const *inputs, ig_held *const *outputs)
{
    const ig_node *node = job->node;
    ig_tensor *tensors =
        IG_ARENA_NEW(job->scratch, ig_tensor, (size_t)node->input_count + node->output_count);
    if (!tensors) return IG_NO_MEMORY(job->error);
    job->inputs = tensors;
    job->outputs = tensors + node->input_count;
    for (int i = 0; i < node->input_count; i++) tensors[i] = inputs[i]->tensor;
    if (is_alias(node)) return hold_alias(job, inputs, outputs[0]);
    for (int i = 0; i < node->output_count; i++) {
        outputs[i]->tensor = result_shape(job, i);
        IG_TRY(allocate(outputs[i], job->error));
        tensors[node->input_count + i] = outputs[i]->tensor;
    }
    return evaluate(job);
}

ingot_status ig_evaluate_held(ig_job job, const ig_held *const *inputs, ig_held *const *outputs)
{
    ig_arena scratch = {0};
    job.scratch = &scratch;
    ingot_status status = hold_results(&job, inputs, outputs);
    ig_arena_free(&scratch);
    return status;
}
