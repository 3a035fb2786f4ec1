/* Operators that pick single elements: by index or by place. */
#include "graph/phrase.h"
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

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
    ig_onnx_guard_indices(op, x, indices, axis, 1);
    ig_expr e = {.b = op->b};
    ig_reg index = ig_onnx_wrap_index(&e, ig_expr_load(&e, indices), x->type.dims[axis]);
    return ig_onnx_fetch_on_axis(&e, x, axis, index, &type);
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
    ig_onnx_guard_indices(op, x, indices, (int)batch, (int)depth);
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
    return ig_onnx_fetch_on_axis(&e, x, (int)time, index, &x->type);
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
    {0},
};
