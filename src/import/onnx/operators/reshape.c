/* Reshape, whose entries are sizes, 0 for the input's own, or -1 for what is left. */
#include "import/onnx/entries.h"
#include "import/onnx/operators.h"

static bool shape_uses(const ig_dims *pool, const ig_type *type, int symbol)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (ig_dim_uses_symbol(pool, type->dims[axis], symbol)) return true;
    return false;
}

/* Of local symbols only the latest is looked for, since a detector has thousands. */
static bool follows_from_shape(const ig_dims *pool, ig_dim size, const ig_type *type)
{
    ig_dim stage = ig_dim_stage(pool, size);
    if (stage != IG_ZERO) return shape_uses(pool, type, ig_dim_symbol_index(pool, stage));
    for (int symbol = 0; symbol < ig_dims_symbol_count(pool); symbol++)
        if (ig_dim_uses_symbol(pool, size, symbol) && !shape_uses(pool, type, symbol)) return false;
    return true;
}

/* An entry of 0 stands for x's own size on that axis. */
static ig_dim copy_if_zero(ig_lowering *op, const ig_type *x, int axis, ig_dim entry)
{
    ig_dims *pool = op->b->dims;
    if (axis >= x->rank) {
        if (entry == IG_ZERO) IG_INVALID(op, "entry %d is 0, but the input has no such axis", axis);
        return entry;
    }
    if (entry == IG_ZERO || entry == x->dims[axis]) return x->dims[axis];
    ig_dim copied = ig_dim_mul(pool, ig_dim_less(pool, entry, IG_ONE), x->dims[axis]);
    if (!follows_from_shape(pool, entry, x)) return ig_dim_add(pool, entry, copied);
    /* This entry is 0 only for a degenerate x. A plain formula keeps later reshapes views. */
    ig_add_guard(op->b, IG_GUARD_EQUAL, copied, IG_ZERO, "the new shape has a size of 0", x, NULL);
    return entry;
}

/* The size that the number of elements leaves for one axis of a new shape. */
static ig_dim size_left(ig_dims *pool, const ig_type *x, const ig_dim *dims, int rank, int axis)
{
    ig_dim others = ig_dim_mul(pool, ig_dim_product(pool, dims, axis),
                               ig_dim_product(pool, dims + axis + 1, rank - axis - 1));
    return ig_dim_div(pool, ig_dim_product(pool, x->dims, x->rank), others);
}

/* An entry that can only be one constant becomes that constant, so that the result is static. */
static void pin_entries(ig_builder *b, const ig_type *x, ig_dim *dims, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        if (ig_dim_is_const(b->dims, dims[axis], NULL)) continue;
        ig_dim left = size_left(b->dims, x, dims, rank, axis);
        if (ig_dim_const_or(b->dims, left, 0) <= 0) continue;
        ig_add_guard(b, IG_GUARD_EQUAL, dims[axis], left,
                     "a reshape must keep the number of elements", x, NULL);
        dims[axis] = left;
    }
}

/* A formula of x's own sizes is meant as a size, even where its interval reaches below 0. */
static bool may_be_inferred(const ig_dims *pool, ig_dim entry, const ig_type *x)
{
    return ig_dim_low(pool, entry) < 0 && !follows_from_shape(pool, entry, x);
}

/* For the entries in `open`, of which only a run can say whether one is -1. */
static void infer_at_run_time(ig_builder *b, const ig_type *x, const ig_dim *entries, unsigned open,
                              ig_dim *dims, int rank)
{
    ig_dims *pool = b->dims;
    ig_dim marks[INGOT_MAX_RANK], marked = IG_ZERO, given = IG_ONE;
    for (int axis = 0; axis < rank; axis++) {
        marks[axis] = open >> axis & 1 ? ig_dim_less(pool, entries[axis], IG_ZERO) : IG_ZERO;
        marked = ig_dim_add(pool, marked, marks[axis]);
        given = ig_dim_mul(
            pool, given, open >> axis & 1 ? ig_dim_max(pool, dims[axis], marks[axis]) : dims[axis]);
    }
    ig_add_guard(b, IG_GUARD_AT_MOST, marked, IG_ONE, "the new shape has more than one -1", x,
                 NULL);
    ig_dim left = ig_dim_div(pool, ig_dim_product(pool, x->dims, x->rank), given);
    for (int axis = 0; axis < rank; axis++)
        if (open >> axis & 1)
            dims[axis] = ig_dim_max(pool, dims[axis], ig_dim_mul(pool, marks[axis], left));
}

/* The size that an entry stands for, or 0 where it is -1. */
static ig_dim open_entry(ig_lowering *op, int axis, ig_dim entry, bool allow_zero)
{
    ig_dims *pool = op->b->dims;
    const ig_type *x = &op->inputs[0]->type;
    ig_add_guard(op->b, IG_GUARD_AT_MOST, ig_dim_const(pool, -1), entry,
                 "the new shape has an entry below -1", x, NULL);
    ig_dim copied = allow_zero || axis >= x->rank ? IG_ZERO : x->dims[axis];
    copied = ig_dim_mul(pool, ig_dim_equal(pool, entry, IG_ZERO), copied);
    return ig_dim_max(pool, ig_dim_max(pool, entry, IG_ZERO), copied);
}

static ig_value *lower_reshape(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    bool allow_zero = ig_onnx_int(op, "allowzero", 0);
    ig_onnx_list shape = ig_onnx_entries(op, "shape", op->inputs[1]);
    if (!ig_onnx_check_result_rank(op, shape.count)) return x;
    int inferred = -1;
    for (int axis = 0; axis < shape.count; axis++) {
        if (ig_dim_const_or(pool, shape.items[axis], 0) != -1) continue;
        if (inferred >= 0) return IG_INVALID(op, "the new shape has more than one -1");
        inferred = axis;
    }
    ig_dim dims[INGOT_MAX_RANK];
    unsigned open = 0;
    for (int axis = 0; axis < shape.count; axis++) {
        ig_dim entry = shape.items[axis];
        if (axis == inferred) continue;
        if (inferred < 0 && may_be_inferred(pool, entry, &x->type)) {
            open |= 1U << axis;
            dims[axis] = open_entry(op, axis, entry, allow_zero);
        } else {
            entry = ig_onnx_as_size(op, entry, "the new shape has a negative size", x);
            dims[axis] = allow_zero ? entry : copy_if_zero(op, &x->type, axis, entry);
        }
    }
    if (open) infer_at_run_time(op->b, &x->type, shape.items, open, dims, shape.count);
    if (inferred >= 0)
        dims[inferred] = size_left(pool, &x->type, dims, shape.count, inferred);
    else
        pin_entries(op->b, &x->type, dims, shape.count);
    return ig_reshape(op->b, x, shape.count, dims);
}

const ig_onnx_operator ig_onnx_reshape[] = {
    {"Reshape", lower_reshape, 2, 2, IG_TAKES_ANY, 0},
    {0},
};
