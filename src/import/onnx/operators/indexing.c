/* Operators that pick parts of a tensor, or put parts together. */
#include "base/sizes.h"
#include "graph/phrase.h"
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <inttypes.h>

/* A pad's coordinates have 32 bits. */
enum { MAX_CROP = 1 << 30 };

/* Counts a negative index from the end. */
static ig_dim from_end(ig_dims *pool, ig_dim index, ig_dim size)
{
    return ig_dim_add(pool, index, ig_dim_mul(pool, ig_dim_less(pool, index, IG_ZERO), size));
}

/* A bound of a slice as an index from `low` to `high`. */
static ig_dim slice_bound(ig_lowering *op, ig_dim bound, ig_dim size, ig_dim low, ig_dim high)
{
    ig_dims *pool = op->b->dims;
    int64_t fixed = ig_dim_const_or(pool, bound, 0), reach = fixed < 0 ? -fixed : fixed;
    /* Exporters write "to the end" as the largest integer of 32 or of 64 bits. */
    if (reach < INT32_MAX || (reach < IG_ONNX_ENDLESS && ig_dim_is_const(pool, size, NULL)))
        return ig_dim_min(pool, ig_dim_max(pool, from_end(pool, bound, size), low), high);
    if (reach < IG_ONNX_ENDLESS)
        ig_add_guard(op->b, IG_GUARD_AT_MOST, size, ig_dim_const(pool, reach - 1),
                     "the axis is longer than the bound that stands for its end", NULL, NULL);
    return fixed < 0 ? ig_dim_min(pool, low, high) : high;
}

static ig_value *slice_axis(ig_lowering *op, ig_value *x, int axis, ig_dim start, ig_dim end,
                            ig_dim step)
{
    ig_dims *pool = op->b->dims;
    ig_dim size = x->type.dims[axis], backward = ig_dim_less(pool, step, IG_ZERO);
    ig_dim sign = ig_dim_affine(pool, backward, -2, 1), high = ig_dim_sub(pool, size, backward);
    ig_dim stride = ig_dim_max(pool, step, ig_dim_sub(pool, IG_ZERO, step));
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ONE, stride, "a step is 0", &x->type, NULL);
    start = slice_bound(op, start, size, IG_ZERO, high);
    end = slice_bound(op, end, size, ig_dim_sub(pool, IG_ZERO, backward), high);
    ig_dim span = ig_dim_mul(pool, sign, ig_dim_sub(pool, end, start));
    /* All of an axis keeps its very size, even where intervals cannot show that it is positive. */
    if (span != size) span = ig_dim_max(pool, span, IG_ZERO);
    if (ig_dim_low(pool, stride) >= IG_SYMBOL_MAX)
        return ig_slice(op->b, x, axis, start, ig_dim_min(pool, span, IG_ONE), 1);
    /* A step past the end is never taken, and could overflow as a stride in memory. */
    if (!ig_dim_is_const(pool, stride, NULL))
        stride = ig_dim_max(pool, ig_dim_min(pool, stride, size), IG_ONE);
    ig_view view = {0};
    for (int i = 0; i < x->type.rank; i++) {
        view.source[i] = i;
        view.step[i] = i == axis ? ig_dim_mul(pool, sign, stride) : IG_ONE;
    }
    view.start[axis] = start;
    ig_type type = x->type;
    ig_dim further = ig_dim_div(pool, ig_dim_sub(pool, span, IG_ONE), stride);
    type.dims[axis] = ig_dim_add(pool, further, IG_ONE);
    return ig_view_of(op->b, x, &view, type.rank, type.dims);
}

/* A list of Slice's whose length only a run knows must be as long as any other. */
static ig_value *slice_list(ig_lowering *op, int input)
{
    ig_value *list = op->inputs[input];
    for (int i = 1; i <= 4 && list && ig_onnx_count(op->b->dims, &list->type) < 0; i++) {
        const ig_value *other = op->inputs[i];
        if (other && ig_onnx_count(op->b->dims, &other->type) >= 0)
            list = ig_reshape(op->b, list, other->type.rank, other->type.dims);
    }
    return list;
}

static ig_value *lower_slice(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    ig_onnx_list starts = ig_onnx_entries(op, "starts", slice_list(op, 1));
    ig_onnx_list ends = ig_onnx_entries(op, "ends", slice_list(op, 2));
    ig_onnx_list named = ig_onnx_integers(op, "axes", op->inputs[3]);
    ig_onnx_list steps = ig_onnx_integers(op, "steps", slice_list(op, 4));
    int axes[INGOT_MAX_RANK], count = ig_onnx_axes(op, named, starts.count, x->type.rank, axes);
    if (starts.count != count || ends.count != count || (steps.given && steps.count != count))
        return IG_INVALID(op, "'starts', 'ends', 'axes' and 'steps' differ in length");
    for (int i = 0; i < count; i++)
        x = slice_axis(op, x, axes[i], starts.items[i], ends.items[i],
                       steps.given ? steps.items[i] : IG_ONE);
    return x;
}

/* Part i of `count`. From opset 18 on the last may be smaller. */
static ig_dim even_share(ig_dims *pool, ig_dim size, int i, int count, bool ragged)
{
    if (!ragged) return ig_dim_div(pool, size, ig_dim_const(pool, count));
    ig_dim share = ig_dim_ceil_div(pool, size, count);
    return i < count - 1 ? share : ig_dim_sub(pool, size, ig_dim_affine(pool, share, count - 1, 0));
}

static ig_value *lower_split(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    int count = op->node->output_count;
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank);
    ig_onnx_list sizes = ig_onnx_integers(op, "split", op->inputs[1]);
    int64_t parts = sizes.count ? sizes.count : ig_onnx_int(op, "num_outputs", count);
    if (parts != count)
        return IG_INVALID(op, "it makes %" PRId64 " parts but has %d outputs", parts, count);
    ig_dim start = IG_ZERO;
    for (int i = 0; i < count; i++) {
        ig_dim size = sizes.count ? sizes.items[i]
                                  : even_share(pool, x->type.dims[axis], i, count, op->opset >= 18);
        size = ig_onnx_as_size(op, size, "a part has a negative size", x);
        op->outputs[i] = ig_slice(op->b, x, axis, start, size, 1);
        start = ig_dim_add(pool, start, size);
    }
    ig_add_guard(op->b, IG_GUARD_EQUAL, start, x->type.dims[axis],
                 "the parts do not add up to the size of the axis", &x->type, NULL);
    return op->outputs[0];
}

static ig_value *lower_concat(ig_lowering *op)
{
    int axis = ig_onnx_axis(op, ig_onnx_required_int(op, "axis"), op->inputs[0]->type.rank);
    for (int i = 1; i < op->node->input_count; i++)
        ig_onnx_check_same_type(op, op->inputs[0], op->inputs[i]);
    return ig_concat(op->b, op->inputs, op->node->input_count, axis);
}

static ig_value *gather_by_fetching(ig_builder *b, ig_value *x, ig_value *indices, int axis,
                                    const ig_type *type)
{
    int rank = indices->type.rank, axes[INGOT_MAX_RANK];
    for (int i = 0; i < rank; i++) axes[i] = axis + i;
    ig_expr e = {.b = b};
    ig_reg index = ig_onnx_load_along(&e, indices, axes, type), at[INGOT_MAX_RANK];
    at[axis] = ig_onnx_wrap_index(&e, index, x->type.dims[axis]);
    for (int i = 0; i < x->type.rank; i++)
        if (i != axis) at[i] = ig_expr_coord(&e, INGOT_INT64, i < axis ? i : i + rank - 1);
    return ig_map(&e, ig_expr_fetch(&e, x, at), type);
}

/* Guards constant indices. Gives their slice if they are evenly spaced; else NULL. */
static ig_value *gather_by_slicing(ig_lowering *op, ig_value *x, const ig_value *indices, int axis)
{
    ig_dims *pool = op->b->dims;
    ig_dim size = x->type.dims[axis];
    int64_t count = ig_onnx_count(pool, &indices->type), wrap = ig_dim_const_or(pool, size, 0);
    int64_t first = 0, step = 1, previous = 0, needed = 0;
    bool even = true;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = ig_get_integer(indices->node->constant.data, indices->type.dtype, i);
        int64_t longest = ig_min(ig_dim_high(pool, size), IG_ONNX_ENDLESS);
        if (index >= longest || index < -longest)
            return IG_INVALID(op, "index %" PRId64 " is out of range for an axis of size %" PRId64,
                              index, longest);
        needed = ig_max(needed, index < 0 ? -index : index + 1);
        if (index < 0) index += wrap;
        if (i == 0) first = index;
        if (i == 1) step = index - first;
        if (i > 0) even &= step != 0 && index - previous == step && (index < 0) == (first < 0);
        previous = index;
    }
    ig_add_guard(op->b, IG_GUARD_AT_MOST, ig_dim_const(pool, needed), size,
                 "an index is out of range", &x->type, NULL);
    if (!even) return NULL;
    ig_dim start = from_end(pool, ig_dim_const(pool, first), size);
    return ig_slice(op->b, x, axis, start, ig_dim_const(pool, count), step);
}

static ig_value *lower_gather(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0], *indices = op->inputs[1];
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank);
    int rank = indices->type.rank;
    if (!ig_onnx_check_indices(op, indices)) return x;
    ig_type type = {.dtype = x->type.dtype, .rank = x->type.rank + rank - 1};
    if (!ig_onnx_check_result_rank(op, type.rank)) return x;
    for (int i = 0; i < type.rank; i++)
        type.dims[i] = i < axis          ? x->type.dims[i]
                       : i < axis + rank ? indices->type.dims[i - axis]
                                         : x->type.dims[i - rank + 1];
    const ig_value *constant = ig_onnx_constant(op, indices);
    ig_value *slice = constant ? gather_by_slicing(op, x, constant, axis) : NULL;
    if (slice) return ig_reshape(op->b, slice, type.rank, type.dims);
    ig_dim any = ig_dim_min(pool, ig_dim_product(pool, indices->type.dims, rank), IG_ONE);
    ig_add_guard(op->b, IG_GUARD_AT_MOST, any, x->type.dims[axis], "the indexed axis is empty",
                 &x->type, NULL);
    return gather_by_fetching(op->b, x, indices, axis, &type);
}

/* For a value that is known only at run time: zeroes mark where it goes. */
static ig_value *pad_with_tensor(ig_builder *b, ig_value *x, const ig_pad *pad, const ig_dim *after,
                                 ig_value *fill)
{
    ig_value *inside = ig_const_integer(b, INGOT_BOOL, 1);
    inside = ig_pad_by(b, ig_broadcast(b, inside, x->type.rank, x->type.dims), pad, after);
    return ig_select(b, inside, ig_pad_by(b, x, pad, after), ig_reshape(b, fill, 0, NULL));
}

/* Negative padding comes first, so what it removes is neither mirrored nor wrapped. */
static ig_value *crop_first(ig_builder *b, ig_value *x, int axis, ig_dim *before, ig_dim *after)
{
    ig_dims *pool = b->dims;
    ig_dim head = ig_dim_min(pool, *before, IG_ZERO), tail = ig_dim_min(pool, *after, IG_ZERO);
    if (head == IG_ZERO && tail == IG_ZERO) return x;
    ig_dim kept = ig_dim_add(pool, x->type.dims[axis], ig_dim_add(pool, head, tail));
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, kept, "negative padding removes more than there is",
                 &x->type, NULL);
    *before = ig_dim_sub(pool, *before, head);
    *after = ig_dim_sub(pool, *after, tail);
    return ig_slice(b, x, axis, ig_dim_sub(pool, IG_ZERO, head), kept, 1);
}

static ig_value *lower_pad(ig_lowering *op)
{
    static const char *const MODES[] = {[IG_PAD_CONSTANT] = "constant",
                                        [IG_PAD_EDGE] = "edge",
                                        [IG_PAD_REFLECT] = "reflect",
                                        [IG_PAD_WRAP] = "wrap",
                                        NULL};
    ig_value *x = op->inputs[0], *fill = op->inputs[2];
    ig_pad pad = {.mode = (ig_pad_mode)ig_onnx_choice(op, "mode", MODES)};
    ig_scalar value = {.real = ig_onnx_float(op, "value", 0)};
    pad.fill = ig_scalar_apply(IG_CAST, ig_register_type(x->type.dtype), INGOT_FLOAT32, &value);
    ig_onnx_list pads = ig_onnx_entries(op, "pads", op->inputs[1]);
    ig_onnx_list named = ig_onnx_integers(op, "axes", op->inputs[3]);
    int axes[INGOT_MAX_RANK], count = ig_onnx_axes(op, named, x->type.rank, x->type.rank, axes);
    if (pads.count != 2 * count)
        return IG_INVALID(op, "'pads' has %d entries for %d axes of an input of shape %s",
                          pads.count, count, ig_shape_phrase(op->b->dims, &x->type).text);
    ig_dim after[INGOT_MAX_RANK] = {IG_ZERO};
    bool changes = false;
    for (int i = 0; i < count; i++) {
        pad.before[axes[i]] = pads.items[i];
        after[axes[i]] = pads.items[count + i];
        ig_add_guard(op->b, IG_GUARD_AT_MOST, ig_dim_const(op->b->dims, -MAX_CROP), pads.items[i],
                     "negative padding removes more than 2^30 elements", &x->type, NULL);
        if (pad.mode == IG_PAD_REFLECT || pad.mode == IG_PAD_WRAP)
            x = crop_first(op->b, x, axes[i], &pad.before[axes[i]], &after[axes[i]]);
        changes |= pads.items[i] != IG_ZERO || pads.items[count + i] != IG_ZERO;
    }
    if (!changes) return x;
    int64_t fill_count = fill ? ig_onnx_count(op->b->dims, &fill->type) : 0;
    if (pad.mode == IG_PAD_CONSTANT && fill_count != 0) {
        ig_onnx_check_same_type(op, x, fill);
        ig_number number = ig_contents_at(op->contents, fill, 0);
        if (number.kind != IG_NUMBER_CONSTANT || fill_count != 1)
            return pad_with_tensor(op->b, x, &pad, after, fill);
        pad.fill = number.constant;
    }
    return ig_pad_by(op->b, x, &pad, after);
}

const ig_onnx_operator ig_onnx_indexing[] = {
    {"Concat", lower_concat, 1, IG_VARIADIC, IG_TAKES_ANY, 0},
    {"Gather", lower_gather, 2, 2, IG_TAKES_ANY, 0},
    {"Pad", lower_pad, 1, 4, IG_TAKES_ANY, 0},
    {"Slice", lower_slice, 1, 5, IG_TAKES_ANY, 0},
    {"Split", lower_split, 1, 2, IG_TAKES_ANY, 0},
    {0},
};
