/* Nodes that compute: maps, reductions, products, and the composites without a window. */
#include "graph/building.h"

static ig_value *map_like(ig_expr *e, ig_reg result, const ig_value *like, ingot_dtype dtype)
{
    ig_type type = like->type;
    type.dtype = dtype;
    return ig_map(e, result, &type);
}

ig_value *ig_unary(ig_builder *b, ig_scalar_op op, ig_value *x)
{
    ig_expr e = {.b = b};
    return ig_map(&e, ig_expr_unary(&e, op, ig_expr_load(&e, x)), &x->type);
}

ig_value *ig_binary(ig_builder *b, ig_scalar_op op, ig_value *x, ig_value *y)
{
    if (!ig_check_same_register(b, x, y)) return &b->placeholder;
    ig_value *operands[] = {x, y};
    ig_broadcast_all(b, operands, 2);
    ig_expr e = {.b = b};
    ig_reg left = ig_expr_load(&e, operands[0]), right = ig_expr_load(&e, operands[1]);
    return map_like(&e, ig_expr_binary(&e, op, left, right), operands[0],
                    ig_scalar_op_compares(op) ? INGOT_BOOL : y->type.dtype);
}

ig_value *ig_select(ig_builder *b, ig_value *condition, ig_value *yes, ig_value *no)
{
    if (!ig_check_same_register(b, yes, no)) return &b->placeholder;
    ig_value *operands[] = {condition, yes, no};
    ig_broadcast_all(b, operands, 3);
    ig_expr e = {.b = b};
    ig_reg args[3];
    for (int i = 0; i < 3; i++) args[i] = ig_expr_load(&e, operands[i]);
    return ig_map(&e, ig_expr_select(&e, args[0], args[1], args[2]), &operands[2]->type);
}

ig_value *ig_cast(ig_builder *b, ig_value *x, ingot_dtype dtype)
{
    if (x->type.dtype == dtype) return x;
    ig_expr e = {.b = b};
    ig_reg result = ig_expr_cast(&e, dtype, ig_expr_load(&e, x));
    if (ig_dtype_is_narrow(dtype))
        result = ig_expr_unary(&e, dtype == INGOT_FLOAT16 ? IG_ROUND_F16 : IG_ROUND_BF16, result);
    return map_like(&e, result, x, dtype);
}

ig_value *ig_copy(ig_builder *b, ig_value *x, ingot_dtype dtype)
{
    ig_expr e = {.b = b};
    return map_like(&e, ig_expr_load(&e, x), x, dtype);
}

static bool check_axes(ig_builder *b, const ig_value *x, unsigned axes)
{
    return axes ? ig_check_axis(b, x, 31 - __builtin_clz(axes)) : ig_builder_ok(b);
}

static bool check_numbers(ig_builder *b, const ig_value *x)
{
    if (x->type.dtype == INGOT_BOOL)
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the input must hold numbers, not bools");
    return ig_builder_ok(b);
}

ig_value *ig_emit_accumulated(ig_builder *b, const ig_node *prototype, const ig_type *type,
                              ig_formula prologue)
{
    ig_expr e = {.b = b};
    return ig_emit_with(b, prototype, type, prologue,
                        (ig_formula){&e, ig_expr_acc(&e, type->dtype)});
}

ig_value *ig_reduce_axes(ig_builder *b, ig_reduce_kind kind, ig_value *x, unsigned axes,
                         bool keep_axes)
{
    if (!check_axes(b, x, axes) || !check_numbers(b, x)) return &b->placeholder;
    ig_type type = {.dtype = ig_register_type(x->type.dtype)}, kept = x->type;
    if (axes == 0) return ig_cast(b, x, type.dtype);
    bool keep_in_place = keep_axes && x->type.rank + __builtin_popcount(axes) <= INGOT_MAX_RANK;
    ig_view view = ig_identity_view(INGOT_MAX_RANK);
    for (int axis = 0; axis < x->type.rank; axis++) {
        bool reduced = axes >> axis & 1;
        if (reduced) kept.dims[axis] = IG_ONE;
        if (reduced && !keep_in_place) continue;
        view.source[type.rank] = axis;
        type.dims[type.rank++] = kept.dims[axis];
    }
    ig_node node = {.op = IG_OP_REDUCE, .output_count = 1, .reduce = {.kind = kind}};
    ig_type domain = type;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        view.source[domain.rank] = axis;
        domain.dims[domain.rank++] = node.reduce.extents[node.reduce.rank++] = x->type.dims[axis];
    }
    ig_expr e = {.b = b};
    ig_reg element = ig_expr_load(&e, ig_view_of(b, x, &view, domain.rank, domain.dims));
    ig_value *result = ig_emit_accumulated(b, &node, &type, (ig_formula){&e, element});
    return keep_axes ? ig_reshape(b, result, kept.rank, kept.dims) : result;
}

static ig_type with_matrix(ig_type leading, ig_dim rows, ig_dim columns)
{
    leading.dims[leading.rank++] = rows;
    leading.dims[leading.rank++] = columns;
    return leading;
}

ig_value *ig_matmul(ig_builder *b, ig_value *x, ig_value *y)
{
    if (!ig_check_same_register(b, x, y) || !check_numbers(b, x)) return &b->placeholder;
    if (x->type.rank < 2 || y->type.rank < 2)
        return ig_fail_on_shapes(b, "a matrix product needs at least 2 axes", &x->type, &y->type);
    ig_type x_leading = x->type, y_leading = y->type;
    x_leading.rank -= 2;
    y_leading.rank -= 2;
    ig_dim rows = x->type.dims[x_leading.rank], columns = y->type.dims[y_leading.rank + 1];
    ig_dim depth = y->type.dims[y_leading.rank], x_depth = x->type.dims[x_leading.rank + 1];
    if (!ig_dim_is_const(b->dims, depth, NULL)) depth = x_depth;
    ig_complaint complaint = {"the matrices' inner sizes differ", &x->type, &y->type};
    ig_value *operands[2];
    operands[0] = ig_coerce(b, x, with_matrix(x_leading, rows, depth).dims, complaint);
    operands[1] = ig_coerce(b, y, with_matrix(y_leading, depth, columns).dims, complaint);

    ig_type leading = x_leading;
    ig_widen_shape(b->dims, &leading, &y_leading);
    ig_type wide[] = {with_matrix(leading, rows, depth), with_matrix(leading, depth, columns)};
    complaint.problem = "the matrices' leading axes do not broadcast";
    for (int i = 0; i < 2; i++)
        operands[i] = ig_broadcast_or_complain(b, operands[i], &wide[i], complaint);
    ig_type type = with_matrix(leading, rows, columns);
    ig_node node = {.op = IG_OP_MATMUL, .inputs = operands, .input_count = 2, .output_count = 1};
    return ig_emit_accumulated(b, &node, &type, (ig_formula){0});
}

static ig_value *normalize(ig_builder *b, ig_op op, ig_value *x, ig_normalize attributes)
{
    if (!check_axes(b, x, attributes.axes)) return &b->placeholder;
    if (!ig_dtype_is_float(x->type.dtype))
        return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the input must hold floats, not %s",
                               ingot_dtype_name(x->type.dtype));
    return ig_emit_on(b, &(ig_node){.op = op, .normalize = attributes}, x, &x->type);
}

ig_value *ig_softmax(ig_builder *b, ig_value *x, unsigned axes)
{
    return normalize(b, IG_OP_SOFTMAX, x, (ig_normalize){axes, 0});
}

ig_value *ig_norm(ig_builder *b, ig_value *x, unsigned axes, float epsilon)
{
    return normalize(b, IG_OP_NORM, x, (ig_normalize){axes, epsilon});
}

ig_value *ig_resize_to(ig_builder *b, ig_value *x, const ig_resize *resize, const ig_dim *dims)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_type type = ig_type_of(x->type.dtype, x->type.rank, dims), source = type;
    const char *problem = ig_resize_problem(resize, &x->type);
    if (problem) return ig_fail_on_shapes(b, problem, &x->type, &type);
    for (int axis = 0; axis < type.rank; axis++) {
        if (!(resize->axes >> axis & 1)) continue;
        source.dims[axis] = x->type.dims[axis];
        ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_min(b->dims, dims[axis], IG_ONE),
                     source.dims[axis], "an empty axis cannot be enlarged", &x->type, &type);
    }
    x = ig_coerce(b, x, source.dims,
                  (ig_complaint){"an axis that is not resized changes size", &x->type, &type});
    if (resize->axes == 0) return x;
    return ig_emit_on(b, &(ig_node){.op = IG_OP_RESIZE, .resize = *resize}, x, &type);
}
