/* Operators that pick single elements: by index, by rank, or by place. */
#include "base/sizes.h"
#include "graph/phrase.h"
#include "graph/vision.h"
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

/* Guards constant indices, which take turns among `count` axes of x from `first` on. */
static void guard_indices(ig_lowering *op, const ig_value *x, ig_value *indices, int first,
                          int count)
{
    const ig_value *constant = ig_onnx_constant(op, indices);
    if (!constant) return;
    int64_t total = ig_onnx_count(op->b->dims, &constant->type);
    for (int turn = 0; turn < count; turn++) {
        int64_t last = -1;
        for (int64_t i = turn; i < total; i += count) {
            int64_t index = ig_get_integer(constant->node->constant.data, constant->type.dtype, i);
            last = ig_max(last, ig_min(index < 0 ? -(index + 1) : index, IG_ONNX_ENDLESS));
        }
        ig_add_guard(op->b, IG_GUARD_AT_MOST, ig_dim_const(op->b->dims, last + 1),
                     x->type.dims[first + turn], "an index is out of range", &x->type, NULL);
    }
}

/* x at the point's own coordinates, but for `index` on one axis. */
static ig_value *fetch_on_axis(ig_expr *e, ig_value *x, int axis, ig_reg index, const ig_type *type)
{
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++)
        at[i] = i == axis ? index : ig_expr_coord(e, INGOT_INT64, i);
    return ig_map(e, ig_expr_fetch(e, x, at), type);
}

static ig_value *lower_gather_elements(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *indices = op->inputs[1];
    int rank = x->type.rank, axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), rank);
    ig_type type = indices->type;
    type.dtype = x->type.dtype;
    if (!ig_onnx_check_indices(op, indices) || !ig_onnx_check_rank(op, indices, rank, rank) ||
        !ig_onnx_check_fetchable(op, x, &type))
        return x;
    for (int i = 0; i < rank; i++)
        if (i != axis)
            ig_add_guard(op->b, IG_GUARD_AT_MOST, type.dims[i], x->type.dims[i],
                         "the indices are larger than the data on another axis", &indices->type,
                         &x->type);
    guard_indices(op, x, indices, axis, 1);
    ig_expr e = {.b = op->b};
    ig_reg index = ig_onnx_wrap_index(&e, ig_expr_load(&e, indices), x->type.dims[axis]);
    return fetch_on_axis(&e, x, axis, index, &type);
}

static ig_value *lower_gather_nd(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *indices = op->inputs[1];
    if (!ig_onnx_check_indices(op, indices) || !ig_onnx_check_rank(op, indices, 1, INGOT_MAX_RANK))
        return x;
    int outer = indices->type.rank - 1;
    int64_t batch = ig_onnx_int(op, "batch_dims", 0);
    int64_t depth = ig_onnx_fixed(op, indices->type.dims[outer], "the last axis of the indices");
    if (batch < 0 || batch > outer || depth < 1 || depth > x->type.rank - batch)
        return IG_INVALID(op, "'batch_dims' and indices of shape %s do not fit data of shape %s",
                          ig_shape_phrase(op->b->dims, &indices->type).text,
                          ig_shape_phrase(op->b->dims, &x->type).text);
    int inner = (int)(batch + depth), axes[INGOT_MAX_RANK];
    ig_type type = {.dtype = x->type.dtype, .rank = outer + x->type.rank - inner};
    if (!ig_onnx_check_result_rank(op, type.rank)) return x;
    for (int i = 0; i < type.rank; i++)
        type.dims[i] = i < outer ? indices->type.dims[i] : x->type.dims[i - outer + inner];
    for (int i = 0; i < batch; i++)
        ig_add_guard(op->b, IG_GUARD_EQUAL, type.dims[i], x->type.dims[i],
                     "the data and the indices differ on a batch axis", &x->type, &indices->type);
    ig_onnx_check_fetchable(op, x, &type);
    guard_indices(op, x, indices, (int)batch, (int)depth);
    for (int i = 0; i < INGOT_MAX_RANK; i++) axes[i] = i < outer ? i : -1;
    ig_expr e = {.b = op->b};
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++) {
        if (i < batch || i >= inner) {
            at[i] = ig_expr_coord(&e, INGOT_INT64, i < batch ? i : i - inner + outer);
        } else {
            ig_reg index = ig_onnx_load_entry(&e, indices, outer, i - (int)batch, axes, &type);
            at[i] = ig_onnx_wrap_index(&e, index, x->type.dims[i]);
        }
    }
    return ig_map(&e, ig_expr_fetch(&e, x, at), &type);
}

static ig_dim read_k(ig_lowering *op)
{
    if (op->opset < 10) return ig_dim_const(op->b->dims, ig_onnx_required_int(op, "k"));
    ig_onnx_list k = ig_onnx_required_integers(op, "K", op->inputs[1]);
    if (k.count == 1) return k.items[0];
    IG_INVALID(op, "'K' has %d entries, and must have one", k.count);
    return IG_ONE;
}

static ig_value *swap_with_last(ig_builder *b, ig_value *x, int axis)
{
    if (!ig_builder_ok(b)) return x;
    int order[INGOT_MAX_RANK], last = x->type.rank - 1;
    for (int i = 0; i <= last; i++) order[i] = i == axis ? last : i == last ? axis : i;
    return ig_transpose(b, x, order);
}

/* The smallest are the largest of the negated values. */
static ig_value *lower_top_k(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    ingot_dtype dtype = x->type.dtype;
    if (ig_register_type(dtype) != INGOT_FLOAT32)
        return IG_REFUSE(op,
                         "an input of type %s is not supported; Ingot ranks float32, float16 "
                         "and bfloat16",
                         ingot_dtype_name(dtype));
    int last = x->type.rank - 1, axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), last + 1);
    bool largest = ig_onnx_int(op, "largest", 1) != 0;
    ig_onnx_ignore(op, "sorted");
    ig_dim k = read_k(op);
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, k, "K is negative", NULL, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, k, x->type.dims[axis], "K is more than the axis holds",
                 &x->type, NULL);
    x = swap_with_last(b, largest ? x : ig_unary(b, IG_NEG, x), axis);
    if (!ig_builder_ok(b)) return x;
    ig_type type = x->type;
    ig_dim rows[] = {IG_ONE, ig_dim_product(b->dims, type.dims, last), type.dims[last]};
    ig_value *values = ig_top_k(b, ig_reshape(b, x, 3, rows), k);
    if (!ig_builder_ok(b)) return values;
    type.dims[last] = k;
    if (ig_onnx_wants(op, 1)) {
        ig_value *indices = ig_reshape(b, values->node->outputs[1], type.rank, type.dims);
        op->outputs[1] = ig_cast(b, swap_with_last(b, indices, axis), INGOT_INT64);
    }
    values = swap_with_last(b, ig_reshape(b, values, type.rank, type.dims), axis);
    if (!largest) values = ig_unary(b, IG_NEG, values);
    return dtype == INGOT_FLOAT32 ? values : ig_copy(b, values, dtype);
}

static ig_value *lower_reverse_sequence(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *lengths = op->inputs[1];
    int64_t batch = ig_onnx_int(op, "batch_axis", 1), time = ig_onnx_int(op, "time_axis", 0);
    if ((batch != 0 || time != 1) && (batch != 1 || time != 0))
        return IG_INVALID(op, "of 'batch_axis' and 'time_axis', one must be 0 and the other 1");
    if (!ig_onnx_check_rank(op, x, 2, INGOT_MAX_RANK) || !ig_onnx_check_indices(op, lengths) ||
        !ig_onnx_check_shape(op, lengths, 1, &x->type.dims[batch],
                             "'sequence_lens' needs an entry for each sequence"))
        return x;
    ig_expr e = {.b = op->b};
    ig_reg length = ig_onnx_load_along(&e, lengths, (int[]){(int)batch}, &x->type);
    ig_reg last = ig_expr_with(&e, IG_SUB, ig_expr_cast(&e, INGOT_INT64, length), 1);
    ig_reg step = ig_expr_coord(&e, INGOT_INT64, (int)time);
    ig_reg mirrored = ig_expr_binary(&e, IG_SUB, last, step);
    ig_reg index = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, mirrored, 0), step, mirrored);
    return fetch_on_axis(&e, x, (int)time, index, &x->type);
}

/* Each place of the cache looks up whether the update covers it. */
static ig_value *lower_tensor_scatter(ig_lowering *op)
{
    static const char *const MODES[] = {"linear", "circular", NULL};
    static const char MISFIT[] = "the update does not fit the cache";
    ig_value *cache = op->inputs[0], *update = op->inputs[1], *starts = op->inputs[2];
    const ig_type *type = &cache->type;
    bool circular = ig_onnx_choice(op, "mode", MODES) == 1;
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", -2), type->rank);
    if (axis == 0) return IG_INVALID(op, "'axis' must not be the batch axis");
    ig_type fit = *type;
    fit.dims[axis] = update->type.dims[axis];
    if (!ig_onnx_check_same_type(op, cache, update) ||
        !ig_onnx_check_shape(op, update, fit.rank, fit.dims, MISFIT))
        return cache;
    ig_add_guard(op->b, IG_GUARD_AT_MOST, fit.dims[axis], type->dims[axis], MISFIT, &update->type,
                 type);
    ig_expr e = {.b = op->b};
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < type->rank; i++) at[i] = ig_expr_coord(&e, INGOT_INT64, i);
    if (starts && ig_onnx_check_indices(op, starts) &&
        ig_onnx_check_shape(op, starts, 1, type->dims,
                            "'write_indices' needs an entry for each sequence")) {
        ig_reg start = ig_onnx_load_along(&e, starts, (int[]){0}, type);
        at[axis] = ig_expr_binary(&e, IG_SUB, at[axis], ig_expr_cast(&e, INGOT_INT64, start));
    }
    if (circular) {
        ig_reg length = ig_expr_dim(&e, INGOT_INT64, type->dims[axis]);
        at[axis] =
            ig_onnx_wrap_index(&e, ig_expr_binary(&e, IG_REM, at[axis], length), type->dims[axis]);
    }
    ig_reg last = ig_expr_with(&e, IG_SUB, ig_expr_dim(&e, INGOT_INT64, fit.dims[axis]), 1);
    ig_reg covered = ig_onnx_within(&e, at[axis], ig_expr_integer(&e, INGOT_INT64, 0), last);
    ig_reg written = ig_expr_fetch(&e, update, at);
    return ig_map(&e, ig_expr_select(&e, covered, written, ig_expr_load(&e, cache)), type);
}

static ig_dim half_of_excess(ig_dims *pool, ig_dim size, ig_dim over)
{
    ig_dim excess = ig_dim_max(pool, ig_dim_sub(pool, size, over), IG_ZERO);
    return ig_dim_div(pool, excess, ig_dim_const(pool, 2));
}

static ig_value *lower_center_crop_pad(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    ig_onnx_list shape = ig_onnx_entries(op, "shape", op->inputs[1]);
    ig_onnx_list named = ig_onnx_integers(op, "axes", NULL);
    int axes[INGOT_MAX_RANK], count = ig_onnx_axes(op, named, x->type.rank, x->type.rank, axes);
    if (shape.count != count)
        return IG_INVALID(op, "'shape' has %d entries for %d axes", shape.count, count);
    ig_pad pad = {.mode = IG_PAD_CONSTANT};
    ig_dim after[INGOT_MAX_RANK] = {IG_ZERO};
    for (int i = 0; i < count; i++) {
        ig_dim have = x->type.dims[axes[i]];
        ig_dim want = ig_onnx_as_size(op, shape.items[i], "'shape' has a negative size", x);
        ig_dim before =
            ig_dim_sub(pool, half_of_excess(pool, want, have), half_of_excess(pool, have, want));
        pad.before[axes[i]] = before;
        after[axes[i]] = ig_dim_sub(pool, ig_dim_sub(pool, want, have), before);
    }
    return ig_pad_by(op->b, x, &pad, after);
}

const ig_onnx_operator ig_onnx_picking[] = {
    {"CenterCropPad", lower_center_crop_pad, 2, 2, IG_TAKES_ANY, 0},
    {"GatherElements", lower_gather_elements, 2, 2, IG_TAKES_ANY, 0},
    {"GatherND", lower_gather_nd, 2, 2, IG_TAKES_ANY, 0},
    {"ReverseSequence", lower_reverse_sequence, 2, 2, IG_TAKES_ANY, 0},
    {"TensorScatter", lower_tensor_scatter, 2, 3, IG_TAKES_ANY, 0},
    {"TopK", lower_top_k, 1, 2, IG_TAKES_NUMBER, 0},
    {0},
};
