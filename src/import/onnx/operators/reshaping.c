/* Operators that keep every element and change only how they are arranged. */
#include "graph/phrase.h"
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <inttypes.h>

static ig_value *lower_identity(ig_lowering *op)
{
    return op->inputs[0];
}

static ig_value *lower_dropout(ig_lowering *op)
{
    ig_onnx_ignore(op, "ratio");
    ig_onnx_ignore(op, "seed");
    ig_value *x = op->inputs[0];
    if (op->inputs[2]) {
        int count;
        const ig_number *training = ig_onnx_numbers(op, op->inputs[2], "training_mode", &count);
        if (count != 1 || training->kind != IG_NUMBER_CONSTANT || training->constant.integer)
            return IG_REFUSE(op, "training_mode is not supported; export the model for inference");
    }
    if (ig_onnx_wants(op, 1)) {
        ig_value *kept = ig_const_integer(op->b, op->opset < 10 ? x->type.dtype : INGOT_BOOL, 1);
        op->outputs[1] = ig_broadcast(op->b, kept, x->type.rank, x->type.dims);
    }
    return x;
}

static ig_value *lower_flatten(ig_lowering *op)
{
    const ig_type *x = &op->inputs[0]->type;
    int64_t given = ig_onnx_int(op, "axis", 1);
    int axis = given == x->rank ? x->rank : ig_onnx_axis(op, given, x->rank);
    ig_dim dims[] = {ig_dim_product(op->b->dims, x->dims, axis),
                     ig_dim_product(op->b->dims, x->dims + axis, x->rank - axis)};
    return ig_reshape(op->b, op->inputs[0], 2, dims);
}

static ig_value *lower_squeeze(ig_lowering *op)
{
    const ig_type *x = &op->inputs[0]->type;
    ig_onnx_list axes = ig_onnx_integers(op, "axes", op->inputs[1]);
    unsigned mask = ig_onnx_axis_mask(op, axes, x->rank);
    ig_view view = {0};
    ig_dim dims[INGOT_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        ig_dim size = x->dims[axis];
        if (axes.count ? mask >> axis & 1 : size == IG_ONE) {
            ig_add_guard(op->b, IG_GUARD_EQUAL, size, IG_ONE, "a squeezed axis must have size 1", x,
                         NULL);
            continue;
        }
        if (!axes.count)
            ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_equal(op->b->dims, size, IG_ONE), IG_ZERO,
                         "with no 'axes', a dynamic size of 1 would change the rank; export the "
                         "model with the axes named or that size fixed",
                         x, NULL);
        view.source[rank] = axis;
        view.step[rank] = IG_ONE;
        dims[rank++] = size;
    }
    return ig_view_of(op->b, op->inputs[0], &view, rank, dims);
}

static ig_value *lower_unsqueeze(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    ig_onnx_list list = ig_onnx_required_integers(op, "axes", op->inputs[1]);
    int rank = x->type.rank + list.count, axes[INGOT_MAX_RANK];
    if (!ig_onnx_check_result_rank(op, rank)) return x;
    int count = ig_onnx_axes(op, list, 0, rank, axes);
    ig_dim dims[INGOT_MAX_RANK] = {IG_ZERO};
    for (int i = 0; i < count; i++) dims[axes[i]] = IG_ONE;
    for (int axis = 0, from = 0; axis < rank; axis++)
        if (dims[axis] == IG_ZERO) dims[axis] = x->type.dims[from++];
    return ig_reshape(op->b, x, rank, dims);
}

static ig_value *lower_transpose(ig_lowering *op)
{
    ig_value *x = op->inputs[0];
    int rank = x->type.rank, order[INGOT_MAX_RANK];
    const ig_onnx_attribute *perm = ig_onnx_find(op, "perm", IG_ONNX_INTS);
    int count = perm ? perm->integer_count : 0;
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        int64_t axis = i < count ? perm->integers[i] : rank - 1 - i;
        if (axis < -rank || axis >= rank) break;
        order[i] = (int)(axis < 0 ? axis + rank : axis);
        seen |= 1U << order[i];
    }
    if (count && (count != rank || seen != ig_onnx_axes_from(x, 0)))
        return IG_INVALID(op,
                          "'perm' is %s, which is not a permutation of the %d axes of an input of "
                          "shape %s",
                          ig_sizes_phrase(perm->integers, count).text, rank,
                          ig_shape_phrase(op->b->dims, &x->type).text);
    return ig_transpose(op->b, x, order);
}

static ig_value *lower_tile(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    ig_type type = x->type;
    ig_onnx_list repeats = ig_onnx_entries(op, "repeats", op->inputs[1]);
    if (repeats.count != type.rank)
        return IG_INVALID(op, "'repeats' has %d entries for an input of shape %s", repeats.count,
                          ig_shape_phrase(pool, &type).text);
    for (int axis = 0; axis < type.rank; axis++) {
        ig_dim times = repeats.items[axis], size = type.dims[axis];
        if (times == IG_ONE) continue;
        times = ig_onnx_as_size(op, times, "'repeats' is negative", op->inputs[0]);
        ig_dim split[] = {ig_dim_product(pool, type.dims, axis), IG_ONE,
                          ig_dim_product(pool, type.dims + axis, type.rank - axis)};
        type.dims[axis] = ig_dim_mul(pool, size, times);
        if (size == IG_ONE) {
            x = ig_broadcast(op->b, x, type.rank, type.dims);
            continue;
        }
        x = ig_reshape(op->b, x, 3, split);
        split[1] = times;
        x = ig_reshape(op->b, ig_broadcast(op->b, x, 3, split), type.rank, type.dims);
    }
    return x;
}

/* IG_ONE after a failure. */
static ig_dim block_size(ig_lowering *op)
{
    int64_t size = ig_onnx_required_int(op, "blocksize");
    if (size < 1) IG_INVALID(op, "'blocksize' is %" PRId64 ", and must be positive", size);
    return ig_onnx_check_rank(op, op->inputs[0], 4, 4) ? ig_dim_const(op->b->dims, size) : IG_ONE;
}

static ig_value *shuffle(ig_lowering *op, const ig_dim *split, const int *order, const ig_dim *dims)
{
    ig_value *moved = ig_transpose(op->b, ig_reshape(op->b, op->inputs[0], 6, split), order);
    return ig_reshape(op->b, moved, 4, dims);
}

static bool has_channels_first(ig_lowering *op)
{
    static const char *const MODES[] = {"DCR", "CRD", NULL};
    return ig_onnx_choice(op, "mode", MODES) == 1;
}

static ig_value *lower_depth_to_space(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    const ig_dim *x = op->inputs[0]->type.dims;
    ig_dim block = block_size(op);
    ig_dim depth = ig_onnx_share(op, op->inputs[0], 1, ig_dim_mul(pool, block, block),
                                 "the channels are not a multiple of 'blocksize' squared");
    ig_dim dims[] = {x[0], depth, ig_dim_mul(pool, x[2], block), ig_dim_mul(pool, x[3], block)};
    if (has_channels_first(op))
        return shuffle(op, (ig_dim[]){x[0], depth, block, block, x[2], x[3]},
                       (int[]){0, 1, 4, 2, 5, 3}, dims);
    return shuffle(op, (ig_dim[]){x[0], block, block, depth, x[2], x[3]}, (int[]){0, 3, 4, 1, 5, 2},
                   dims);
}

static ig_value *lower_space_to_depth(ig_lowering *op)
{
    static const char UNEVEN[] = "the height and the width must be multiples of 'blocksize'";
    ig_dims *pool = op->b->dims;
    const ig_dim *x = op->inputs[0]->type.dims;
    ig_dim block = block_size(op), depth = ig_dim_mul(pool, x[1], ig_dim_mul(pool, block, block));
    ig_dim height = ig_onnx_share(op, op->inputs[0], 2, block, UNEVEN);
    ig_dim width = ig_onnx_share(op, op->inputs[0], 3, block, UNEVEN);
    return shuffle(op, (ig_dim[]){x[0], x[1], height, block, width, block},
                   has_channels_first(op) ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4},
                   (ig_dim[]){x[0], depth, height, width});
}

const ig_onnx_operator ig_onnx_reshaping[] = {
    {"DepthToSpace", lower_depth_to_space, 1, 1, IG_TAKES_ANY, 0},
    {"Dropout", lower_dropout, 1, 3, IG_TAKES_FLOAT, 0},
    {"Flatten", lower_flatten, 1, 1, IG_TAKES_ANY, 0},
    {"Identity", lower_identity, 1, 1, IG_TAKES_BUNDLES, 0},
    {"SpaceToDepth", lower_space_to_depth, 1, 1, IG_TAKES_ANY, 0},
    {"Squeeze", lower_squeeze, 1, 2, IG_TAKES_ANY, 0},
    {"Tile", lower_tile, 2, 2, IG_TAKES_ANY, 0},
    {"Transpose", lower_transpose, 1, 1, IG_TAKES_ANY, 0},
    {"Unsqueeze", lower_unsqueeze, 1, 2, IG_TAKES_ANY, 0},
    {0},
};
