#include "engine/sweeps.h"

#include "base/sizes.h"
#include "engine/step.h"
#include "graph/attributes.h"

#include <math.h>

/* What it costs to start a step once more, in the cache's worth of bytes fetched. */
static const double cost_of_a_launch = 1.0 / 64;

/* A convolution fetches weights while it multiplies, and so many pixels hide half of their cost. */
static const double pixels_that_hide_weights = 24;

static bool looks_across_images(ig_program program)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == IG_COORD && program.instrs[i].axis == 0) return true;
    return ig_program_uses(program, IG_FETCH);
}

/* Whether each image of the result follows from the same image of the inputs, wherever it is in the
 * batch. */
static bool treats_images_alike(const ig_node *node)
{
    if (looks_across_images(node->prologue) || looks_across_images(node->epilogue)) return false;
    switch (node->op) {
    case IG_OP_MAP: return node->outputs[0]->type.rank > 0;
    case IG_OP_ATTENTION: return node->outputs[0]->type.rank > 2;
    case IG_OP_CONV:
    case IG_OP_POOL: return true;
    case IG_OP_RESIZE: return !(node->resize.axes & 1);
    case IG_OP_SOFTMAX:
    case IG_OP_NORM: return !(node->normalize.axes & 1);
    default: return false;
    }
}

/* Whether the buffer is cut into equal parts, and each image lies within its own. */
static bool lies_by_image(const ig_step *step, const ig_value *value, const int64_t *dim_values)
{
    const ig_tensor tensor = ig_tensor_placed(value, dim_values, NULL);
    ig_reach reach = ig_reach_from(dim_values[value->place.offset]);
    for (int axis = 1; axis < tensor.rank; axis++)
        ig_extend_reach(&reach, tensor.dims[axis], tensor.strides[axis]);
    const int64_t factors[] = {tensor.dims[0], tensor.strides[0],
                               (int64_t)ingot_dtype_size(tensor.dtype)};
    int64_t bytes;
    return ig_reach_is_within(reach, tensor.strides[0]) &&
           ig_checked_product(factors, IG_COUNT(factors), &bytes) &&
           bytes == dim_values[step->graph->buffers[value->place.buffer].bytes];
}

static bool is_never_written(const ig_graph *graph, int buffer)
{
    const ig_buffer_kind kind = graph->buffers[buffer].kind;
    return kind == IG_BUFFER_INPUT || kind == IG_BUFFER_CONST;
}

/* The size of the step's batch, or 0 if it cannot be sliced. */
static int64_t images_of(const ig_step *step, const int64_t *dim_values)
{
    if (!treats_images_alike(step->node)) return 0;
    const int64_t images = dim_values[step->node->outputs[0]->type.dims[0]];
    for (int i = 0; images > 1 && i < ig_step_value_count(step); i++) {
        const int buffer = ig_step_buffer(step, i);
        const ig_value *value = ig_step_value(step, i);
        if (buffer < 0) continue;
        if (value->type.rank == 0 || dim_values[value->type.dims[0]] != images ||
            ig_step_value_bytes(step, i, dim_values) == 0)
            return 0;
        if (!is_never_written(step->graph, buffer) && !lies_by_image(step, value, dim_values))
            return 0;
    }
    return images > 1 ? images : 0;
}

/* The bytes that a step moves: those of which each slice has its own, and those that all share. */
typedef struct {
    double own, shared;
} traffic;

static traffic traffic_of(const ig_step *step, const int64_t *dim_values)
{
    traffic bytes = {0};
    for (int i = 0; i < ig_step_value_count(step); i++) {
        const bool is_shared = ig_step_buffer(step, i) < 0 ||
                               dim_values[ig_step_value(step, i)->place.strides[0]] == 0;
        *(is_shared ? &bytes.shared : &bytes.own) += ig_step_value_bytes(step, i, dim_values);
    }
    return bytes;
}

/* Windows are left out, since their weights may be packed to several times their size. */
static double felt_share_of_weights(const ig_step *step, const int64_t *dim_values, int64_t slices)
{
    if (step->node->op != IG_OP_CONV || !ig_is_pointwise(&step->node->conv)) return 1;
    const ig_tensor result = ig_tensor_placed(step->node->outputs[0], dim_values, NULL);
    const double pixels = (double)ig_tensor_count(&result) / (double)(result.dims[1] * slices);
    return pixels_that_hide_weights / (pixels_that_hide_weights + pixels);
}

/* The part of a run of steps that saves the most traffic; it has no slice if none saves any. */
static ig_sweep best_part(const ig_step *steps, ig_sweep run, const int64_t *dim_values,
                          double cache_bytes)
{
    double most = 0;
    for (int at = run.first; at <= run.last; at++)
        most = fmax(most, traffic_of(&steps[at], dim_values).own);
    const double fitting = floor((double)run.images * fmin(1, cache_bytes / most));
    const int64_t slices = ig_ceil_div(run.images, ig_max(1, (int64_t)fitting));
    ig_sweep best = {0};
    double most_saved = 0, saved = 0;
    for (int first = run.first, at = first; slices > 1 && at <= run.last; at++) {
        const traffic bytes = traffic_of(&steps[at], dim_values);
        const double again = bytes.shared * felt_share_of_weights(&steps[at], dim_values, slices);
        saved += (bytes.own > cache_bytes ? bytes.own : 0) -
                 (double)(slices - 1) * (again + cost_of_a_launch * cache_bytes);
        if (saved > most_saved && at > first) {
            most_saved = saved;
            best = (ig_sweep){first, at, run.images, ig_ceil_div(run.images, slices)};
        }
        if (saved <= 0) saved = 0, first = at + 1;
    }
    return best;
}

void ig_plan_sweeps(const ig_step *steps, int count, const int64_t *dim_values, int64_t cache_bytes,
                    ig_sweep *sweep_of)
{
    for (int at = 0; at < count; at++) sweep_of[at] = (ig_sweep){.first = at, .last = at};
    for (int next = 0; cache_bytes && next < count;) {
        ig_sweep run = {.first = next, .images = images_of(&steps[next], dim_values)};
        next++;
        if (!run.images) continue;
        while (next < count && images_of(&steps[next], dim_values) == run.images) next++;
        run.last = next - 1;
        const ig_sweep sweep = best_part(steps, run, dim_values, (double)cache_bytes);
        for (int at = sweep.first; sweep.slice && at <= sweep.last; at++) sweep_of[at] = sweep;
    }
}

void ig_slice_tensors(const ig_step *step, const ig_sweep *sweep, int64_t image,
                      const bool *holds_a_slice, ig_tensor *tensors)
{
    for (int i = 0; i < ig_step_value_count(step); i++) {
        const int buffer = ig_step_buffer(step, i);
        ig_tensor *tensor = &tensors[i];
        if (buffer < 0) continue;
        tensor->dims[0] = ig_min(sweep->slice, sweep->images - image);
        if (holds_a_slice[buffer] || !tensor->data) continue;
        tensor->data = (char *)tensor->data +
                       image * tensor->strides[0] * (int64_t)ingot_dtype_size(tensor->dtype);
    }
}
