#include "graph/attributes.h"

#include "base/sizes.h"

#include <math.h>

#define MAX_TENSOR_BYTES (INT64_C(1) << 56)

#define DEFINE_ENUM(name, ...)                                                                     \
    static const char *const name##_list[] = {__VA_ARGS__};                                        \
    const ig_enum name = {name##_list, IG_COUNT(name##_list)}

#define OP_NAME(NAME, name) #name,
#define SCALAR_OP_NAME(NAME, name, arguments, types) #name,
DEFINE_ENUM(ig_op_names, IG_OPS(OP_NAME));
DEFINE_ENUM(ig_scalar_op_names, IG_SCALAR_OPS(SCALAR_OP_NAME));
DEFINE_ENUM(ig_reduce_kind_names, [IG_REDUCE_SUM] = "sum", [IG_REDUCE_PRODUCT] = "product",
            [IG_REDUCE_MAX] = "max", [IG_REDUCE_MIN] = "min");
DEFINE_ENUM(ig_pool_kind_names, [IG_POOL_MAX] = "max", [IG_POOL_MEAN] = "mean",
            [IG_POOL_MEAN_WITH_PADDING] = "mean_with_padding");
DEFINE_ENUM(ig_pad_mode_names, [IG_PAD_CONSTANT] = "constant", [IG_PAD_EDGE] = "edge",
            [IG_PAD_REFLECT] = "reflect", [IG_PAD_WRAP] = "wrap");
DEFINE_ENUM(ig_resize_mode_names, [IG_RESIZE_NEAREST] = "nearest", [IG_RESIZE_LINEAR] = "linear",
            [IG_RESIZE_CUBIC] = "cubic");
DEFINE_ENUM(ig_resize_mapping_names, [IG_HALF_PIXEL] = "half_pixel",
            [IG_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel", [IG_ALIGN_CORNERS] = "align_corners",
            [IG_ASYMMETRIC] = "asymmetric", [IG_TF_HALF_PIXEL_FOR_NN] = "tf_half_pixel_for_nn");
DEFINE_ENUM(ig_resize_rounding_names, [IG_HALF_DOWN] = "half_down", [IG_HALF_UP] = "half_up",
            [IG_ROUND_DOWN] = "down", [IG_ROUND_UP] = "up");
DEFINE_ENUM(ig_guard_kind_names, [IG_GUARD_EQUAL] = "equal", [IG_GUARD_AT_MOST] = "at_most",
            [IG_GUARD_BROADCASTS] = "broadcasts");
DEFINE_ENUM(
    ig_buffer_kind_names, [IG_BUFFER_INPUT] = "input", [IG_BUFFER_OUTPUT] = "output",
    [IG_BUFFER_CONST] = "const", [IG_BUFFER_SCRATCH] = "scratch", [IG_BUFFER_HELD] = "held");

bool ig_enum_has(const ig_enum *names, int value)
{
    return value >= 0 && value < names->count;
}

const char *ig_enum_name(const ig_enum *names, int value)
{
    return ig_enum_has(names, value) ? names->names[value] : "unknown";
}

static int point_at(ig_dim **dims, ig_dim *first, ig_dim *second, int count)
{
    for (int i = 0; i < count; i++) {
        dims[i] = &first[i];
        if (second) dims[count + i] = &second[i];
    }
    return second ? 2 * count : count;
}

int ig_attribute_dims(ig_node *node, ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS])
{
    ig_window *window = node->op == IG_OP_CONV ? &node->conv.window : &node->pool.window;
    switch (node->op) {
    case IG_OP_REDUCE: return point_at(dims, node->reduce.extents, NULL, INGOT_MAX_RANK);
    case IG_OP_VIEW: return point_at(dims, node->view.step, node->view.start, INGOT_MAX_RANK);
    case IG_OP_PAD: return point_at(dims, node->pad.before, NULL, INGOT_MAX_RANK);
    case IG_OP_CONV:
    case IG_OP_POOL: return point_at(dims, window->before, window->after, IG_MAX_SPATIAL);
    default: return 0;
    }
}

bool ig_shape_bytes(const ingot_shape *shape, ingot_dtype dtype, size_t *bytes)
{
    int64_t span = (int64_t)ingot_dtype_size(dtype);
    bool empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size < 0 || __builtin_mul_overflow(span, ig_max(size, 1), &span)) return false;
        empty |= size == 0;
    }
    *bytes = empty ? 0 : (size_t)span;
    return span <= MAX_TENSOR_BYTES;
}

size_t ig_static_count(const ig_dims *pool, const ig_type *type)
{
    size_t bytes, size = ingot_dtype_size(type->dtype);
    return size && ig_static_bytes(pool, type, &bytes) ? bytes / size : 0;
}

bool ig_same_type(const ig_type *a, const ig_type *b)
{
    return a->dtype == b->dtype && ig_same_shape(a, b);
}

bool ig_is_scalar_of(const ig_value *value, ingot_dtype dtype)
{
    return value->type.dtype == dtype && value->type.rank == 0;
}

bool ig_suits_input(const ig_dims *pool, const ig_type *type)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (!ig_dim_is_const(pool, type->dims[axis], NULL) &&
            ig_dim_symbol_index(pool, type->dims[axis]) < 0)
            return false;
    return true;
}

bool ig_axes_fit(unsigned axes, int rank)
{
    return axes >> rank == 0;
}

bool ig_repeats_elements(const ig_node *node)
{
    return node->op == IG_OP_RESIZE || (node->op == IG_OP_PAD && node->pad.mode != IG_PAD_CONSTANT);
}

bool ig_is_pointwise(const ig_conv *conv)
{
    const ig_window *window = &conv->window;
    for (int s = 0; s < window->rank; s++)
        if (window->taps[s] != 1 || window->before[s] != IG_ZERO || window->after[s] != IG_ZERO)
            return false;
    return conv->groups == 1;
}

ig_reach ig_reach_from(int64_t start)
{
    return (ig_reach){start, start, false};
}

void ig_extend_reach(ig_reach *reach, int64_t size, int64_t step)
{
    int64_t *end = step < 0 ? &reach->low : &reach->high, distance;
    reach->overflowed |= __builtin_mul_overflow(size - 1, step, &distance) ||
                         __builtin_add_overflow(*end, distance, end);
}

bool ig_reach_is_within(ig_reach reach, int64_t size)
{
    return !reach.overflowed && reach.low >= 0 && reach.high < size;
}

const char *ig_type_problem(const ig_dims *pool, const ig_type *type)
{
    if (ingot_dtype_size(type->dtype) == 0) return "has an unknown element type";
    if (type->rank < 0 || type->rank > INGOT_MAX_RANK) return "has more than 8 axes";
    ingot_shape least = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] >= ig_dims_count(pool)) return "has an unknown dimension";
        if (ig_dim_high(pool, type->dims[axis]) < 0) return "has a negative size";
        least.dims[axis] = ig_max(ig_dim_low(pool, type->dims[axis]), 0);
    }
    size_t bytes;
    return ig_shape_bytes(&least, type->dtype, &bytes) ? NULL : "is too large";
}

static bool is_small_and_positive(int64_t value)
{
    return value > 0 && value <= INT32_MAX;
}

static bool is_huge(const ig_dims *pool, ig_dim dim)
{
    return ig_dim_low(pool, dim) > IG_SYMBOL_MAX || ig_dim_high(pool, dim) < -IG_SYMBOL_MAX;
}

const char *ig_window_problem(const ig_dims *pool, const ig_window *window, const ig_type *x)
{
    if (window->rank < 0 || window->rank > IG_MAX_SPATIAL)
        return "a window can have at most 3 spatial axes";
    if (x->rank != window->rank + 2)
        return "the input needs a batch axis, a channel axis and one for each of the window's";
    if (x->dtype == INGOT_BOOL) return "the input must hold numbers, not bools";
    for (int i = 0; i < window->rank; i++) {
        if (!is_small_and_positive(window->taps[i]))
            return "kernel sizes must be from 1 to 2^31 - 1";
        if (!is_small_and_positive(window->stride[i])) return "strides must be from 1 to 2^31 - 1";
        if (!is_small_and_positive(window->dilation[i]))
            return "dilations must be from 1 to 2^31 - 1";
        if (is_huge(pool, window->before[i]) || is_huge(pool, window->after[i]))
            return "the padding is too large";
    }
    return NULL;
}

const char *ig_resize_problem(const ig_resize *resize, const ig_type *x)
{
    if (!ig_enum_has(&ig_resize_mode_names, (int)resize->mode) ||
        !ig_enum_has(&ig_resize_mapping_names, (int)resize->mapping) ||
        !ig_enum_has(&ig_resize_rounding_names, (int)resize->rounding))
        return "the way of resizing is unknown";
    if (!ig_axes_fit(resize->axes, x->rank)) return "an axis to resize is out of range";
    if (resize->mode != IG_RESIZE_NEAREST && x->dtype == INGOT_BOOL)
        return "bools cannot be interpolated";
    for (int axis = 0; axis < x->rank; axis++)
        if (resize->axes >> axis & 1 &&
            !(isfinite(resize->scales[axis]) && resize->scales[axis] >= 0))
            return "scales must be positive and finite";
    return NULL;
}

ig_dim ig_latest_stage(const ig_dims *pool, ig_dim stage, const ig_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ig_dim_stage(pool, dims[i]) > stage) stage = ig_dim_stage(pool, dims[i]);
    return stage;
}

static ig_dim program_stage(const ig_dims *pool, ig_dim stage, ig_program program)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == IG_DIM)
            stage = ig_latest_stage(pool, stage, &program.instrs[i].dim, 1);
    return stage;
}

ig_dim ig_node_stage(const ig_dims *pool, ig_node *node)
{
    ig_dim stage = IG_ZERO, *dims[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(node, dims); i-- > 0;)
        stage = ig_latest_stage(pool, stage, dims[i], 1);
    for (int i = 0; i < node->output_count; i++) {
        const ig_type *type = &node->outputs[i]->type;
        stage = ig_latest_stage(pool, stage, type->dims, type->rank);
        if (node->op == IG_OP_DIMS || node->op == IG_OP_SIZES)
            stage = ig_latest_stage(pool, stage, node->contents, ig_static_count(pool, type));
    }
    return program_stage(pool, program_stage(pool, stage, node->prologue), node->epilogue);
}
