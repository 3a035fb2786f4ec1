/* Operators that pick parts of a tensor. */
#include "graph/building.h"
#include "graph/irregular.h"
#include "import/onnx/fetching.h"
#include "import/tensorflow/lowering.h"

static ig_value *part_of(ig_builder *b, ig_value *x, int axis, ig_dim start, ig_dim size)
{
    static const char OUTSIDE[] = "a part lies outside the input";
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, start, OUTSIDE, &x->type, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, size, OUTSIDE, &x->type, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_add(b->dims, start, size), x->type.dims[axis], OUTSIDE,
                 &x->type, NULL);
    return ig_slice(b, x, axis, start, size, 1);
}

static bool stands_for_the_rest(const ig_dims *pool, ig_dim size)
{
    return ig_dim_const_or(pool, size, 0) == -1;
}

static ig_value *lower_slice(ig_tf_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    const ig_dim *starts = ig_tf_sizes(op, op->inputs[1], "begin", x->type.rank),
                 *sizes = ig_tf_sizes(op, op->inputs[2], "size", x->type.rank);
    for (int axis = 0; starts && sizes && axis < x->type.rank; axis++) {
        ig_dim rest = ig_dim_sub(pool, x->type.dims[axis], starts[axis]);
        x = part_of(op->b, x, axis, starts[axis],
                    stands_for_the_rest(pool, sizes[axis]) ? rest : sizes[axis]);
    }
    return x;
}

/* As in Python; an end that is left out has IG_ONNX_ENDLESS. */
static ig_value *range_of(ig_tf_lowering *op, ig_value *x, int axis, const ig_dim bounds[3])
{
    ig_dim which = ig_dim_const(op->b->dims, axis);
    return IG_TF_ONNX(op, "Slice", x, ig_tf_vector(op, &bounds[0], 1),
                      ig_tf_vector(op, &bounds[1], 1), ig_tf_vector(op, &which, 1),
                      ig_tf_vector(op, &bounds[2], 1));
}

static ig_value *lower_strided_slice(ig_tf_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    int64_t count = ig_onnx_count(pool, &op->inputs[1]->type);
    if (count < 0 || count > IG_TF_MAX_LIST) return IG_INVALID(op, "'begin' is too long");
    const ig_dim *begins = ig_tf_sizes(op, op->inputs[1], "begin", (int)count),
                 *ends = ig_tf_sizes(op, op->inputs[2], "end", (int)count),
                 *steps = ig_tf_sizes(op, op->inputs[3], "strides", (int)count);
    if (!begins || !ends || !steps) return x;
    unsigned all = (1U << count) - 1, ellipsis = all & ig_tf_int(op->node, "ellipsis_mask", 0);
    unsigned added = all & ~ellipsis & ig_tf_int(op->node, "new_axis_mask", 0),
             dropped = all & ig_tf_int(op->node, "shrink_axis_mask", 0),
             from_start = all & ig_tf_int(op->node, "begin_mask", 0),
             to_end = all & ig_tf_int(op->node, "end_mask", 0);
    int skipped = x->type.rank - __builtin_popcount(all & ~ellipsis & ~added);
    if (skipped < 0 || __builtin_popcount(ellipsis) > 1)
        return IG_INVALID(op, "it has more indices than the input has axes, or two ellipses");
    ig_dim dims[IG_TF_MAX_LIST + INGOT_MAX_RANK];
    int rank = 0, axis = 0;
    for (int i = 0; i < count && ig_builder_ok(op->b); i++) {
        if (added >> i & 1) {
            dims[rank++] = IG_ONE;
        } else if (ellipsis >> i & 1) {
            for (int k = 0; k < skipped; k++) dims[rank++] = x->type.dims[axis++];
        } else if (dropped >> i & 1) {
            ig_dim wrap =
                ig_dim_mul(pool, ig_dim_less(pool, begins[i], IG_ZERO), x->type.dims[axis]);
            x = part_of(op->b, x, axis++, ig_dim_add(pool, begins[i], wrap), IG_ONE);
        } else {
            int64_t far = ig_onnx_fixed(op->onnx, steps[i], "a stride") < 0 ? -IG_ONNX_ENDLESS
                                                                            : IG_ONNX_ENDLESS;
            x = range_of(op, x, axis,
                         (ig_dim[]){from_start >> i & 1 ? ig_dim_const(pool, -far) : begins[i],
                                    to_end >> i & 1 ? ig_dim_const(pool, far) : ends[i], steps[i]});
            dims[rank++] = x->type.dims[axis++];
        }
    }
    while (axis < x->type.rank) dims[rank++] = x->type.dims[axis++];
    return ig_onnx_check_result_rank(op->onnx, rank) ? ig_reshape(op->b, x, rank, dims) : x;
}

static ig_value *lower_reverse(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    unsigned axes = ig_onnx_axis_mask(op->onnx, ig_onnx_integers(op->onnx, "axis", op->inputs[1]),
                                      x->type.rank);
    for (int axis = 0; axis < x->type.rank; axis++) {
        ig_dim size = x->type.dims[axis];
        if (axes >> axis & 1)
            x = ig_slice(op->b, x, axis, ig_dim_sub(op->b->dims, size, IG_ONE), size, -1);
    }
    return x;
}

static ig_value *lower_unpack(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0], **results = ig_tf_results(op, ig_tf_int(op->node, "num", 0));
    int axis = ig_onnx_axis(op->onnx, ig_tf_int(op->node, "axis", 0), x->type.rank);
    if (!results || !ig_builder_ok(op->b)) return x;
    ig_add_guard(op->b, IG_GUARD_EQUAL, x->type.dims[axis],
                 ig_dim_const(op->b->dims, op->node->value_count),
                 "'num' is not the size of the axis", &x->type, NULL);
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank - 1; i++) dims[i] = x->type.dims[i + (i >= axis)];
    for (int i = 0; i < op->node->value_count; i++) {
        ig_value *layer = ig_slice(op->b, x, axis, ig_dim_const(op->b->dims, i), IG_ONE, 1);
        results[i] = ig_reshape(op->b, layer, x->type.rank - 1, dims);
    }
    return results[0];
}

/* Into equal parts where `given` is NULL. */
static ig_value *split(ig_tf_lowering *op, ig_value *x, ig_value *which, ig_value *given)
{
    ig_dims *pool = op->b->dims;
    ig_value **results = ig_tf_results(op, ig_tf_int(op->node, "num_split", 0));
    int axis = ig_tf_axis(op, which, x->type.rank), count = op->node->value_count;
    const ig_dim *sizes = given ? ig_tf_sizes(op, given, "size_splits", count) : NULL;
    if (!results || !ig_builder_ok(op->b)) return x;
    ig_dim whole = x->type.dims[axis], start = IG_ZERO;
    ig_dim rest = sizes ? whole : ig_dim_div(pool, whole, ig_dim_const(pool, count));
    for (int i = 0; sizes && i < count; i++)
        if (!stands_for_the_rest(pool, sizes[i])) rest = ig_dim_sub(pool, rest, sizes[i]);
    for (int i = 0; i < count; i++) {
        ig_dim size = !sizes || stands_for_the_rest(pool, sizes[i]) ? rest : sizes[i];
        results[i] = part_of(op->b, x, axis, start, size);
        start = ig_dim_add(pool, start, size);
    }
    ig_add_guard(op->b, IG_GUARD_EQUAL, start, whole,
                 "the parts do not add up to the size of the axis", &x->type, NULL);
    return results[0];
}

static ig_value *lower_split(ig_tf_lowering *op)
{
    return split(op, op->inputs[1], op->inputs[0], NULL);
}

static ig_value *lower_split_by_sizes(ig_tf_lowering *op)
{
    return split(op, op->inputs[0], op->inputs[2], op->inputs[1]);
}

static ig_value *lower_gather(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    if (ig_tf_int(op->node, "batch_dims", 0)) return IG_REFUSE(op, "'batch_dims' is not supported");
    int axis = op->inputs[2] ? ig_tf_axis(op, op->inputs[2], x->type.rank) : 0;
    return ig_tf_as_onnx(op, "Gather", (ig_value *[]){x, op->inputs[1], NULL},
                         &IG_TF_INT("axis", axis));
}

static ig_value *lower_top_k(ig_tf_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0], **results = ig_tf_results(op, 2);
    const ig_dim *k = ig_tf_sizes(op, op->inputs[1], "k", 1);
    if (!results || !k || !ig_onnx_check_rank(op->onnx, x, 1, INGOT_MAX_RANK)) return x;
    ig_type type = x->type;
    int last = type.rank - 1;
    ig_dim rows[] = {ig_dim_product(b->dims, type.dims, last), type.dims[last], IG_ONE};
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, *k, "k is negative", NULL, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, *k, rows[1], "k is more than the axis holds", &x->type, NULL);
    type.dims[last] = ig_dim_max(b->dims, *k, IG_ZERO);
    ig_value *order = ig_sort(b, ig_reshape(b, x, 3, rows), type.dims[last], true);
    order = ig_reshape(b, order, type.rank, type.dims);
    results[1] = ig_cast(b, order, ig_tf_dtype(op, "index_type", INGOT_INT32));
    ig_expr e = {.b = b};
    return ig_builder_ok(b) ? ig_onnx_fetch_on_axis(&e, x, last, ig_expr_load(&e, order), &type)
                            : x;
}

const ig_tf_operator ig_tf_slicing[] = {
    {"Slice", lower_slice, 3, NULL},
    {"StridedSlice", lower_strided_slice, 4, NULL},
    {"ReverseV2", lower_reverse, 2, NULL},
    {"Unpack", lower_unpack, 1, NULL},
    {"Split", lower_split, 2, NULL},
    {"SplitV", lower_split_by_sizes, 3, NULL},
    {"Gather", lower_gather, 2, NULL},
    {"TopKV2", lower_top_k, 2, NULL},
    {0},
};
