#include "import/onnx/fetching.h"

#include "base/sizes.h"
#include "graph/control.h"
#include "graph/irregular.h"
#include "graph/phrase.h"

#include <inttypes.h>
#include <string.h>

bool ig_onnx_check_indices(ig_lowering *op, const ig_value *indices)
{
    if (indices->type.dtype != INGOT_INT64 && indices->type.dtype != INGOT_INT32)
        IG_INVALID(op, "the indices must be int32 or int64, not %s",
                   ingot_dtype_name(indices->type.dtype));
    return ig_builder_ok(op->b);
}

bool ig_onnx_check_fetchable(ig_lowering *op, const ig_value *x, const ig_type *result)
{
    ig_dims *pool = op->b->dims;
    ig_dim any = IG_ONE;
    for (int axis = 0; axis < result->rank; axis++) any = ig_dim_min(pool, any, result->dims[axis]);
    for (int axis = 0; axis < x->type.rank; axis++)
        ig_add_guard(op->b, IG_GUARD_AT_MOST, any, x->type.dims[axis], "the indexed axis is empty",
                     &x->type, NULL);
    return ig_builder_ok(op->b);
}

bool ig_onnx_check_shape(ig_lowering *op, const ig_value *x, int rank, const ig_dim *dims,
                         const char *problem)
{
    if (!ig_onnx_check_rank(op, x, rank, rank)) return false;
    ig_type wanted = {.dtype = x->type.dtype, .rank = rank};
    memcpy(wanted.dims, dims, (size_t)rank * sizeof *dims);
    for (int axis = 0; axis < rank; axis++)
        ig_add_guard(op->b, IG_GUARD_EQUAL, x->type.dims[axis], dims[axis], problem, &x->type,
                     &wanted);
    return ig_builder_ok(op->b);
}

ig_dim ig_onnx_share(ig_lowering *op, const ig_value *x, int axis, ig_dim parts,
                     const char *problem)
{
    ig_dims *pool = op->b->dims;
    ig_dim size = x->type.dims[axis], share = ig_dim_div(pool, size, parts);
    ig_add_guard(op->b, IG_GUARD_EQUAL, size, ig_dim_mul(pool, share, parts), problem, &x->type,
                 NULL);
    return share;
}

ig_dim ig_onnx_positive_attribute(ig_lowering *op, const char *name)
{
    int64_t size = ig_onnx_int(op, name, 1);
    if (size >= 1 && size <= INT32_MAX) return ig_dim_const(op->b->dims, size);
    IG_INVALID(op, "'%s' is %" PRId64 ", which is out of range", name, size);
    return IG_ONE;
}

bool ig_onnx_list_attribute(ig_lowering *op, const char *name, int count, int64_t least,
                            int64_t *sizes)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, name, IG_ONNX_INTS);
    bool given = attribute && attribute->integer_count > 0;
    for (int i = 0; i < count; i++) sizes[i] = least;
    if (given && attribute->integer_count != count) {
        IG_INVALID(op, "'%s' has %d entries, and an input of shape %s calls for %d", name,
                   attribute->integer_count,
                   ig_shape_phrase(op->b->dims, &op->inputs[0]->type).text, count);
        return false;
    }
    for (int i = 0; given && i < count; i++) {
        int64_t size = attribute->integers[i];
        if (size >= least && size <= INT32_MAX)
            sizes[i] = size;
        else
            IG_INVALID(op, "'%s' has an entry of %" PRId64 ", which is out of range", name, size);
    }
    return given;
}

void ig_onnx_guard_indices(ig_lowering *op, const ig_value *x, ig_value *indices, int first,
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

ig_value *ig_onnx_fetch_on_axis(ig_expr *e, ig_value *x, int axis, ig_reg index,
                                const ig_type *type)
{
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++)
        at[i] = i == axis ? index : ig_expr_coord(e, INGOT_INT64, i);
    return ig_map(e, ig_expr_fetch(e, x, at), type);
}

ig_value *ig_onnx_take(ig_builder *b, ig_value *x, int axis, ig_value *list)
{
    if (!ig_builder_ok(b)) return x;
    ig_type type = x->type;
    type.dims[axis] = list->type.dims[0];
    ig_expr e = {.b = b};
    return ig_onnx_fetch_on_axis(&e, x, axis, ig_onnx_load_along(&e, list, &axis, &type), &type);
}

ig_value *ig_onnx_flatten(ig_builder *b, ig_value *x)
{
    return ig_reshape(b, x, 1, (ig_dim[]){ig_dim_product(b->dims, x->type.dims, x->type.rank)});
}

ig_value *ig_onnx_true_indices(ig_lowering *op, ig_value *mask)
{
    ig_builder *b = op->b;
    ig_value *indices = ig_compact(b, ig_onnx_flatten(b, mask));
    if (!ig_builder_ok(b)) return indices;
    ig_value *count = indices->node->outputs[1], *constant = ig_onnx_constant(op, count);
    int64_t most = ig_min(ig_dim_high(b->dims, indices->type.dims[0]), INT32_MAX);
    ig_type type = {INGOT_INT32, 1, {IG_ZERO}};
    if (constant) {
        ig_is_known_size(b->dims, constant, &type.dims[0]);
    } else if (most > 0) {
        const ig_dim *size = ig_read_sizes(b, count, "count", 0, most);
        if (size) type.dims[0] = *size;
    }
    /* Unlike a slice, a fetch stays inside for every value that the symbol might have. */
    ig_expr e = {.b = b};
    return ig_onnx_fetch_on_axis(&e, indices, 0, ig_expr_coord(&e, INGOT_INT64, 0), &type);
}

ig_reg ig_onnx_load_entry(ig_expr *e, ig_value *x, int axis, int index, const int *axes,
                          const ig_type *domain)
{
    ig_view view = {0};
    view.start[axis] = ig_dim_const(e->b->dims, index);
    for (int i = 0; i < domain->rank; i++) view.source[i] = -1;
    for (int i = 0; i < x->type.rank; i++) {
        if (axes[i] < 0) continue;
        view.source[axes[i]] = i;
        view.step[axes[i]] = IG_ONE;
    }
    return ig_expr_load(e, ig_view_of(e->b, x, &view, domain->rank, domain->dims));
}

ig_reg ig_onnx_load_along(ig_expr *e, ig_value *x, const int *axes, const ig_type *domain)
{
    return ig_onnx_load_entry(e, x, 0, 0, axes, domain);
}

ig_reg ig_onnx_wrap_index(ig_expr *e, ig_reg index, ig_dim size)
{
    index = ig_expr_cast(e, INGOT_INT64, index);
    ig_reg wrapped = ig_expr_binary(e, IG_ADD, index, ig_expr_dim(e, INGOT_INT64, size));
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, index, 0), wrapped, index);
}

ig_value *ig_onnx_fold_last(ig_expr *e, ig_reduce_kind kind, ig_reg term, const ig_type *domain,
                            int count)
{
    ig_node node = {.op = IG_OP_REDUCE, .output_count = 1, .reduce = {.kind = kind, .rank = count}};
    ig_type type = {.dtype = domain->dtype, .rank = domain->rank - count};
    memcpy(type.dims, domain->dims, (size_t)type.rank * sizeof *type.dims);
    memcpy(node.reduce.extents, domain->dims + type.rank, (size_t)count * sizeof *type.dims);
    ig_expr after = {.b = e->b};
    return ig_emit_with(e->b, &node, &type, (ig_formula){e, term},
                        (ig_formula){&after, ig_expr_acc(&after, type.dtype)});
}

ig_reg ig_onnx_or_zero(ig_expr *e, ig_reg condition, ig_reg x)
{
    return ig_expr_select(e, condition, x, ig_expr_real(e, ig_expr_type(e, x), 0));
}

ig_reg ig_onnx_within(ig_expr *e, ig_reg x, ig_reg low, ig_reg high)
{
    ig_reg above = ig_expr_binary(e, IG_LESS_EQUAL, low, x);
    return ig_expr_binary(e, IG_AND, above, ig_expr_binary(e, IG_LESS_EQUAL, x, high));
}

/* The highest power's coefficient is first. */
static ig_reg cubic(ig_expr *e, ig_reg x, const double coefficients[4])
{
    ig_reg sum = ig_expr_real(e, ig_expr_type(e, x), coefficients[0]);
    for (int i = 1; i < 4; i++)
        sum = ig_expr_with(e, IG_ADD, ig_expr_binary(e, IG_MUL, sum, x), coefficients[i]);
    return sum;
}

ig_reg ig_onnx_cubic_near(ig_expr *e, ig_reg distance, double a)
{
    return cubic(e, distance, (double[]){a + 2, -(a + 3), 0, 1});
}

ig_reg ig_onnx_cubic_far(ig_expr *e, ig_reg distance, double a)
{
    return cubic(e, distance, (double[]){a, -5 * a, 8 * a, -4 * a});
}
