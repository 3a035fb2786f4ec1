#include "engine/layer.h"

#include <inttypes.h>

ingot_tensor *ingot_add_reshape(ingot_network *network, ingot_tensor *x, const ingot_shape *shape)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "reshape", x, shape);
    if (!b) return NULL;
    const ig_type *from = &ig_value_of(x)->type;
    ig_dim dims[INGOT_MAX_RANK] = {0};
    int rest = -1;
    for (int axis = 0; axis < shape->rank && axis < INGOT_MAX_RANK; axis++) {
        int64_t size = shape->dims[axis];
        if (size < -1 || (size == -1 && rest >= 0) || (size == 0 && axis >= from->rank))
            return ig_end_layer(b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                                                   "axis %d of the shape cannot be %" PRId64, axis,
                                                   size));
        if (size == -1) rest = axis;
        dims[axis] = size == 0    ? from->dims[axis]
                     : size == -1 ? IG_ONE
                                  : ig_dim_const(b->dims, size);
    }
    if (rest >= 0 && shape->rank <= INGOT_MAX_RANK)
        dims[rest] = ig_dim_div(b->dims, ig_dim_product(b->dims, from->dims, from->rank),
                                ig_dim_product(b->dims, dims, shape->rank));
    return ig_end_layer(b, ig_reshape(b, ig_value_of(x), shape->rank, dims));
}

ingot_tensor *ingot_add_transpose(ingot_network *network, ingot_tensor *x, const int *order)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "transpose", x, order);
    return b ? ig_end_layer(b, ig_transpose(b, ig_value_of(x), order)) : NULL;
}

ingot_tensor *ingot_add_slice(ingot_network *network, ingot_tensor *x, int axis, int64_t start,
                              int64_t count)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "slice", x);
    if (!b || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    if (start < 0 || count < -1 || start > IG_SYMBOL_MAX || count > IG_SYMBOL_MAX)
        return ig_end_layer(b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                                               "a slice cannot take %" PRId64
                                               " elements from %" PRId64,
                                               count, start));
    const ig_type *type = &ig_value_of(x)->type;
    ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_const(b->dims, start + (count < 0 ? 0 : count)),
                 type->dims[axis], "the slice goes past the end of its axis", type, NULL);
    ig_dim size = count < 0 ? ig_dim_affine(b->dims, type->dims[axis], 1, -start)
                            : ig_dim_const(b->dims, count);
    return ig_end_layer(b,
                        ig_slice(b, ig_value_of(x), axis, ig_dim_const(b->dims, start), size, 1));
}

ingot_tensor *ingot_add_strided_slice(ingot_network *network, ingot_tensor *x, int axis,
                                      int64_t start, int64_t step)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "slice", x);
    if (!b || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    if (start < 0 || step < 1 || start > IG_SYMBOL_MAX || step > IG_SYMBOL_MAX)
        return ig_end_layer(b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                                               "a slice cannot go from %" PRId64
                                               " in steps of %" PRId64,
                                               start, step));
    const ig_type *type = &ig_value_of(x)->type;
    ig_dim first = ig_dim_const(b->dims, start);
    ig_add_guard(b, IG_GUARD_AT_MOST, first, type->dims[axis],
                 "the slice starts past the end of its axis", type, NULL);
    ig_dim size = ig_dim_ceil_div(b->dims, ig_dim_sub(b->dims, type->dims[axis], first), step);
    return ig_end_layer(b, ig_slice(b, ig_value_of(x), axis, first, size, step));
}

ingot_tensor *ingot_add_concat(ingot_network *network, ingot_tensor *const *parts, size_t count,
                               int axis)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "concat", parts);
    if (b && (count == 0 || count > INT32_MAX))
        ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "it cannot join %zu tensors", count);
    ig_value **values = b && ig_builder_ok(b) ? ig_builder_alloc(b, count, sizeof *values) : NULL;
    if (!values) return NULL;
    for (size_t i = 0; i < count; i++)
        values[i] = parts[i] ? ig_value_of(parts[i])
                             : ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "part %zu is NULL", i);
    return ig_resolve_axis(b, values[0], &axis)
               ? ig_end_layer(b, ig_concat(b, values, (int)count, axis))
               : NULL;
}

ingot_tensor *ingot_add_take(ingot_network *network, ingot_tensor *x, ingot_tensor *indices,
                             int axis)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "take", x, indices);
    if (!b || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    ig_value *source = ig_value_of(x), *chosen = ig_value_of(indices);
    if (chosen->type.rank != source->type.rank ||
        (chosen->type.dtype != INGOT_INT32 && chosen->type.dtype != INGOT_INT64))
        return ig_end_layer(
            b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT,
                               "the indices must be int32 or int64, of the tensor's rank"));
    ig_type type = source->type;
    for (int other = 0; other < type.rank; other++)
        if (other != axis)
            type.dims[other] =
                ig_dim_broadcast(b->dims, type.dims[other], chosen->type.dims[other]);
    source = ig_broadcast(b, source, type.rank, type.dims);
    type.dims[axis] = chosen->type.dims[axis];
    ig_expr e = {.b = b};
    ig_reg at[INGOT_MAX_RANK];
    for (int other = 0; other < type.rank; other++)
        at[other] = other == axis ? ig_expr_load(&e, ig_broadcast(b, chosen, type.rank, type.dims))
                                  : ig_expr_coord(&e, INGOT_INT64, other);
    return ig_end_layer(b, ig_map(&e, ig_expr_fetch(&e, source, at), &type));
}

/* Where the centre of a result's pixel lies among the centres of the source's. `side` is 0 for x.
 */
static ig_reg source_position(ig_expr *e, ig_value *region, int side, const ig_type *type)
{
    int axis = type->rank - 1 - side;
    ig_reg edges[2];
    for (int i = 0; i < 2; i++)
        edges[i] =
            ig_expr_fetch(e, region, &(ig_reg){ig_expr_integer(e, INGOT_INT32, side + 2 * i)});
    ig_reg step = ig_expr_binary(e, IG_DIV, ig_expr_binary(e, IG_SUB, edges[1], edges[0]),
                                 ig_expr_dim(e, INGOT_FLOAT32, type->dims[axis]));
    ig_reg centre = ig_expr_with(e, IG_ADD, ig_expr_coord(e, INGOT_FLOAT32, axis), 0.5);
    return ig_expr_binary(e, IG_ADD, ig_expr_binary(e, IG_MUL, centre, step),
                          ig_expr_with(e, IG_SUB, edges[0], 0.5));
}

static ig_reg blend(ig_expr *e, const ig_reg *pair, ig_reg weight)
{
    return ig_expr_binary(
        e, IG_ADD, pair[0],
        ig_expr_binary(e, IG_MUL, ig_expr_binary(e, IG_SUB, pair[1], pair[0]), weight));
}

ingot_tensor *ingot_add_resample(ingot_network *network, ingot_tensor *x, ingot_tensor *region,
                                 ingot_tensor *size)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "resample", x, region, size);
    const ig_dim *sizes =
        b && ig_last_two_sizes(b, ig_value_of(x)) ? ig_last_two_sizes(b, ig_value_of(size)) : NULL;
    if (!sizes) return NULL;
    const ig_type *edges = &ig_value_of(region)->type;
    if (edges->dtype != INGOT_FLOAT32 || edges->rank != 1 ||
        ig_dim_const_or(b->dims, edges->dims[0], 0) != 4)
        return ig_end_layer(
            b, ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "the region must be float32 [4]"));
    ig_type type = ig_value_of(x)->type;
    int last = type.rank - 1;
    type.dtype = INGOT_FLOAT32;
    type.dims[last - 1] = sizes[0];
    type.dims[last] = sizes[1];

    ig_expr e = {.b = b};
    ig_reg at[INGOT_MAX_RANK], first[2], weights[2], rows[2], pair[2];
    for (int axis = 0; axis < last - 1; axis++) at[axis] = ig_expr_coord(&e, INGOT_INT64, axis);
    for (int side = 0; side < 2; side++) {
        ig_reg position = source_position(&e, ig_value_of(region), side, &type),
               below = ig_expr_unary(&e, IG_FLOOR, position);
        first[side] = ig_expr_cast(&e, INGOT_INT32, below);
        weights[side] = ig_expr_binary(&e, IG_SUB, position, below);
    }
    for (int dy = 0; dy < 2; dy++) {
        for (int dx = 0; dx < 2; dx++) {
            at[last - 1] = ig_expr_with(&e, IG_ADD, first[1], dy);
            at[last] = ig_expr_with(&e, IG_ADD, first[0], dx);
            pair[dx] = ig_expr_cast(&e, INGOT_FLOAT32, ig_expr_fetch(&e, ig_value_of(x), at));
        }
        rows[dy] = blend(&e, pair, weights[0]);
    }
    return ig_end_layer(b, ig_map(&e, blend(&e, rows, weights[1]), &type));
}
