/* Operators that put elements in order. */
#include "graph/irregular.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

static ig_dim read_k(ig_lowering *op)
{
    if (op->opset < 10) return ig_dim_const(op->b->dims, ig_onnx_required_int(op, "k"));
    ig_onnx_list k = ig_onnx_required_integers(op, "K", op->inputs[1]);
    if (k.count == 1) return k.items[0];
    IG_INVALID(op, "'K' has %d entries, and must have one", k.count);
    return IG_ONE;
}

/* The other axes keep their order. */
static ig_value *move_axis(ig_builder *b, ig_value *x, int from, int to)
{
    if (!ig_builder_ok(b)) return x;
    int order[INGOT_MAX_RANK];
    for (int i = 0, next = 0; i < x->type.rank; i++) {
        next += next == from;
        order[i] = i == to ? from : next++;
    }
    return ig_transpose(b, x, order);
}

static ig_value *lower_top_k(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    int last = x->type.rank - 1, axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", -1), last + 1);
    bool largest = ig_onnx_int(op, "largest", 1) != 0;
    ig_onnx_ignore(op, "sorted");
    ig_dim k = read_k(op);
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, k, "K is negative", NULL, NULL);
    ig_add_guard(b, IG_GUARD_AT_MOST, k, x->type.dims[axis], "K is more than the axis holds",
                 &x->type, NULL);
    ig_value *lines = move_axis(b, x, axis, last);
    if (!ig_builder_ok(b)) return x;
    ig_type type = lines->type;
    ig_dim rows[] = {ig_dim_product(b->dims, type.dims, last), type.dims[last], IG_ONE};
    type.dims[last] = k = ig_dim_max(b->dims, k, IG_ZERO);
    ig_value *order = ig_sort(b, ig_reshape(b, lines, 3, rows), k, largest);
    order = move_axis(b, ig_reshape(b, order, type.rank, type.dims), last, axis);
    if (!ig_builder_ok(b)) return x;
    if (ig_onnx_wants(op, 1)) op->outputs[1] = ig_cast(b, order, INGOT_INT64);
    type = order->type;
    type.dtype = x->type.dtype;
    ig_expr e = {.b = b};
    return ig_onnx_fetch_on_axis(&e, x, axis, ig_expr_load(&e, order), &type);
}

/* The indices that put a list in ascending order. For a permutation, that is its inverse. */
static ig_value *order_of(ig_builder *b, ig_value *list)
{
    ig_dim length = list->type.dims[0];
    list = ig_reshape(b, list, 3, (ig_dim[]){IG_ONE, length, IG_ONE});
    return ig_onnx_flatten(b, ig_sort(b, list, length, false));
}

static ig_reg are_same(ig_expr *e, ig_reg x, ig_reg y)
{
    ig_reg equal = ig_expr_binary(e, IG_EQUAL, x, y);
    if (!ig_dtype_is_float(ig_expr_type(e, x))) return equal;
    ig_reg either_is_number = ig_expr_binary(e, IG_OR, ig_expr_binary(e, IG_EQUAL, x, x),
                                             ig_expr_binary(e, IG_EQUAL, y, y));
    return ig_expr_binary(e, IG_OR, equal, ig_expr_unary(e, IG_NOT, either_is_number));
}

/* For each of the sorted rows, an INT32 that is 1 if it starts a run of equal ones, and else 0. */
static ig_value *mark_starts(ig_builder *b, ig_value *sorted)
{
    ig_type domain = sorted->type;
    domain.dtype = INGOT_INT32;
    ig_expr e = {.b = b}, after = {.b = b};
    ig_reg above[] = {ig_expr_with(&e, IG_SUB, ig_expr_coord(&e, INGOT_INT32, 0), 1),
                      ig_expr_coord(&e, INGOT_INT32, 1)};
    ig_reg own = ig_expr_load(&e, sorted),
           same = are_same(&e, own, ig_expr_fetch(&e, sorted, above));
    ig_reg differs = ig_expr_cast(&e, INGOT_INT32, ig_expr_unary(&e, IG_NOT, same));
    ig_value *changes = ig_onnx_fold_last(&e, IG_REDUCE_MAX, differs, &domain, 1);
    ig_reg is_first = ig_expr_with(&after, IG_EQUAL, ig_expr_coord(&after, INGOT_INT32, 0), 0);
    ig_reg start = ig_expr_binary(&after, IG_MAX, ig_expr_cast(&after, INGOT_INT32, is_first),
                                  ig_expr_load(&after, changes));
    return ig_map(&after, start, &changes->type);
}

/* The lengths of the runs that start at these places of a list. */
static ig_value *run_lengths(ig_builder *b, ig_value *starts, ig_dim length)
{
    ig_expr e = {.b = b};
    ig_reg next = ig_expr_with(&e, IG_ADD, ig_expr_coord(&e, INGOT_INT32, 0), 1);
    ig_reg has_next =
        ig_expr_binary(&e, IG_LESS, next, ig_expr_dim(&e, INGOT_INT32, starts->type.dims[0]));
    ig_reg following = ig_expr_fetch(&e, starts, &next);
    ig_reg end = ig_expr_select(&e, has_next, following, ig_expr_dim(&e, INGOT_INT32, length));
    return ig_map(&e, ig_expr_binary(&e, IG_SUB, end, ig_expr_load(&e, starts)), &starts->type);
}

/* The number of the run that each element is in, in the order from before the sort. */
static ig_value *run_numbers(ig_builder *b, ig_value *marks, ig_value *order)
{
    ig_dim dims[] = {IG_ONE, marks->type.dims[0], IG_ONE};
    ig_value *begun = ig_prefix(b, IG_REDUCE_SUM, ig_reshape(b, marks, 3, dims));
    ig_value *numbers = ig_binary(b, IG_SUB, ig_reshape(b, begun, 2, dims + 1),
                                  ig_const_integer(b, INGOT_INT32, 1));
    return ig_onnx_flatten(b, ig_scatter(b, numbers, order, numbers));
}

static ig_value *lower_unique(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    if (!ig_onnx_find(op, "axis", IG_ONNX_INT)) x = ig_onnx_flatten(b, x);
    int axis = ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank);
    ig_value *rows = move_axis(b, x, axis, 0);
    if (!ig_builder_ok(b)) return x;
    ig_dim length = x->type.dims[axis];
    ig_dim dims[] = {IG_ONE, length,
                     ig_dim_product(b->dims, rows->type.dims + 1, x->type.rank - 1)};
    ig_value *order = ig_onnx_flatten(b, ig_sort(b, ig_reshape(b, rows, 3, dims), length, false));
    ig_value *marks = mark_starts(b, ig_onnx_take(b, ig_reshape(b, rows, 2, dims + 1), 0, order));
    ig_value *inverse = run_numbers(b, marks, order);
    ig_value *starts = ig_onnx_true_indices(op, ig_cast(b, marks, INGOT_BOOL));
    ig_value *firsts = ig_onnx_take(b, order, 0, starts), *counts = run_lengths(b, starts, length);
    if (!ig_onnx_int(op, "sorted", 1)) {
        ig_value *as_met = order_of(b, firsts);
        firsts = ig_onnx_take(b, firsts, 0, as_met);
        counts = ig_onnx_take(b, counts, 0, as_met);
        inverse = ig_onnx_take(b, order_of(b, as_met), 0, inverse);
    }
    ig_value *const lists[] = {firsts, inverse, counts};
    for (int i = 0; i < 3; i++)
        if (ig_onnx_wants(op, 1 + i)) op->outputs[1 + i] = ig_cast(b, lists[i], INGOT_INT64);
    return ig_onnx_take(b, x, axis, firsts);
}

const ig_onnx_operator ig_onnx_sorting[] = {
    {"TopK", lower_top_k, 1, 2, IG_TAKES_NUMBER, 0},
    {"Unique", lower_unique, 1, 1, IG_TAKES_ANY, 0},
    {0},
};
