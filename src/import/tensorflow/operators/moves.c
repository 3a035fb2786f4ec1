/* Operators that rearrange, join or pad tensors. */
#include "graph/building.h"
#include "import/onnx/fetching.h"
#include "import/tensorflow/lowering.h"

#include <string.h>

static ig_value *lower_reshape(ig_tf_lowering *op)
{
    return ig_tf_as_onnx(op, "Reshape", op->inputs, &IG_TF_INT("allowzero", 1));
}

static ig_value *lower_squeeze(ig_tf_lowering *op)
{
    ig_tf_list list = ig_tf_ints(op, "squeeze_dims");
    ig_dim axes[IG_TF_MAX_LIST];
    for (int i = 0; i < list.count; i++) axes[i] = ig_dim_const(op->b->dims, list.items[i]);
    return IG_TF_ONNX(op, "Squeeze", op->inputs[0],
                      list.count ? ig_tf_vector(op, axes, list.count) : NULL);
}

static ig_value *with_new_axis(ig_tf_lowering *op, ig_value *x, int axis)
{
    return IG_TF_ONNX(op, "Unsqueeze", x,
                      ig_tf_vector(op, &(ig_dim){ig_dim_const(op->b->dims, axis)}, 1));
}

static ig_value *lower_expand_dims(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    return with_new_axis(op, x, ig_tf_axis(op, op->inputs[1], x->type.rank + 1));
}

static ig_value *lower_transpose(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    const ig_dim *given = ig_tf_sizes(op, op->inputs[1], "perm", x->type.rank);
    int64_t order[INGOT_MAX_RANK];
    for (int i = 0; given && i < x->type.rank; i++)
        order[i] = ig_onnx_fixed(op->onnx, given[i], "the order of the axes");
    ig_onnx_attribute perm = {"perm", .type = IG_ONNX_INTS, .integers = order,
                              .integer_count = x->type.rank};
    return ig_tf_as_onnx(op, "Transpose", (ig_value *[]){x, NULL}, &perm);
}

/* The axis comes first in the first version, and last in the second. */
static ig_value *lower_concat(ig_tf_lowering *op)
{
    bool axis_last = ig_tf_is(op->node, "ConcatV2");
    ig_value **parts = op->inputs + !axis_last;
    int axis = ig_tf_axis(op, op->inputs[axis_last ? op->input_count - 1 : 0], parts[0]->type.rank);
    parts[op->input_count - 1] = NULL;
    return ig_tf_as_onnx(op, "Concat", parts, &IG_TF_INT("axis", axis));
}

static ig_value *lower_pack(ig_tf_lowering *op)
{
    int axis = ig_onnx_axis(op->onnx, ig_tf_int(op->node, "axis", 0), op->inputs[0]->type.rank + 1);
    for (int i = 0; i < op->input_count; i++)
        op->inputs[i] = with_new_axis(op, op->inputs[i], axis);
    return ig_tf_as_onnx(op, "Concat", op->inputs, &IG_TF_INT("axis", axis));
}

/* `pairs` has the start and the end of each axis. The work is done with the channels second, where
 * a convolution that follows can take it over. */
static ig_value *padded(ig_tf_lowering *op, ig_value *x, const ig_dim *pairs, ig_value *fill,
                        const char *mode)
{
    int rank = x->type.rank;
    ig_dim pads[2 * INGOT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int from = axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
        for (int end = 0; end < 2; end++) {
            pads[end * rank + axis] = pairs[2 * from + end];
            ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, pairs[2 * from + end],
                         "a padding is negative", NULL, NULL);
        }
    }
    ig_value *inputs[] = {ig_tf_channels_second(op->b, x), ig_tf_vector(op, pads, 2 * rank), fill,
                          NULL};
    ig_onnx_attribute attribute = {"mode", .type = IG_ONNX_STRING, .string = mode};
    return ig_tf_channels_last(op->b, ig_tf_as_onnx(op, "Pad", inputs, &attribute));
}

static ig_value *lower_pad(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    const ig_dim *pairs = ig_tf_sizes(op, op->inputs[1], "paddings", 2 * x->type.rank);
    return pairs ? padded(op, x, pairs, op->inputs[2], "constant") : x;
}

static ig_value *lower_mirror_pad(ig_tf_lowering *op)
{
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0];
    const ig_dim *pairs = ig_tf_sizes(op, op->inputs[1], "paddings", 2 * x->type.rank);
    const char *mode = ig_tf_string(op, op->node, "mode", "");
    if (pairs && strcmp(mode, "REFLECT") == 0) return padded(op, x, pairs, NULL, "reflect");
    if (strcmp(mode, "SYMMETRIC") != 0) return IG_INVALID(op, "the mode '%s' is unknown", mode);
    for (int axis = 0; pairs && axis < x->type.rank; axis++) {
        ig_dim size = x->type.dims[axis], before = pairs[2 * axis], after = pairs[2 * axis + 1];
        if (before == IG_ZERO && after == IG_ZERO) continue;
        ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, ig_dim_min(b->dims, before, after),
                     "a padding is negative", NULL, NULL);
        ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_max(b->dims, before, after), size,
                     "a padding is longer than its axis", &x->type, NULL);
        ig_value *parts[3];
        int count = 0;
        if (before != IG_ZERO)
            parts[count++] = ig_slice(b, x, axis, ig_dim_sub(b->dims, before, IG_ONE), before, -1);
        parts[count++] = x;
        if (after != IG_ZERO)
            parts[count++] = ig_slice(b, x, axis, ig_dim_sub(b->dims, size, IG_ONE), after, -1);
        x = ig_concat(b, parts, count, axis);
    }
    return x;
}

static ig_value *lower_blocks_and_depth(ig_tf_lowering *op)
{
    bool last = ig_tf_has_channels_last(op);
    ig_value *x = last ? ig_tf_channels_second(op->b, op->inputs[0]) : op->inputs[0];
    x = ig_tf_as_onnx(op, op->alias, (ig_value *[]){x, NULL},
                      &IG_TF_INT("blocksize", ig_tf_int(op->node, "block_size", 0)));
    return last ? ig_tf_channels_last(op->b, x) : x;
}

/* ---- Blocks of pixels to and from the batch. The other axes count as one in between ---- */

typedef struct {
    int rank;
    const ig_dim *sizes, *pairs;
    ig_dim count, rest;
} blocks;

static bool read_blocks(ig_tf_lowering *op, blocks *out)
{
    const ig_type *x = &op->inputs[0]->type;
    int64_t rank = ig_onnx_count(op->b->dims, &op->inputs[1]->type);
    if (rank < 1 || rank > IG_MAX_SPATIAL || rank >= x->rank) {
        IG_REFUSE(op, "a block must have 1 to %d axes, and fewer than the input", IG_MAX_SPATIAL);
        return false;
    }
    out->rank = (int)rank;
    out->sizes = ig_tf_sizes(op, op->inputs[1], "block_shape", out->rank);
    out->pairs = ig_tf_sizes(op, op->inputs[2], op->alias, 2 * out->rank);
    if (!out->sizes || !out->pairs) return false;
    for (int i = 0; i < out->rank; i++)
        if (ig_onnx_fixed(op->onnx, out->sizes[i], "the block") < 1)
            IG_INVALID(op, "the block is empty");
    out->count = ig_dim_product(op->b->dims, out->sizes, out->rank);
    out->rest = ig_dim_product(op->b->dims, x->dims + 1 + rank, x->rank - 1 - out->rank);
    return ig_builder_ok(op->b);
}

static ig_value *lower_space_to_batch(ig_tf_lowering *op)
{
    ig_value *x = op->inputs[0];
    blocks block;
    if (!read_blocks(op, &block)) return x;
    int rank = block.rank, last = 2 * rank + 1, order[INGOT_MAX_RANK] = {0};
    ig_dim pairs[2 * INGOT_MAX_RANK] = {IG_ZERO}, split[INGOT_MAX_RANK] = {x->type.dims[0]};
    memcpy(pairs + 2, block.pairs, 2 * (size_t)rank * sizeof *pairs);
    x = padded(op, x, pairs, NULL, "constant");
    if (!ig_builder_ok(op->b)) return x;
    ig_type type = x->type;
    type.dims[0] = ig_dim_mul(op->b->dims, type.dims[0], block.count);
    for (int i = 0; i < rank; i++) {
        type.dims[1 + i] = split[1 + 2 * i] = ig_onnx_share(
            op->onnx, x, 1 + i, block.sizes[i], "a padded size is not a multiple of the block's");
        split[2 + 2 * i] = block.sizes[i];
        order[i] = 2 + 2 * i;
        order[rank + 1 + i] = 1 + 2 * i;
    }
    split[last] = block.rest;
    order[last] = last;
    x = ig_transpose(op->b, ig_reshape(op->b, x, last + 1, split), order);
    return ig_reshape(op->b, x, type.rank, type.dims);
}

static ig_value *lower_batch_to_space(ig_tf_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    blocks block;
    if (!read_blocks(op, &block)) return x;
    ig_value *dilated = ig_tf_dilated_conv(op, block.sizes, block.pairs, block.rank);
    if (dilated) return dilated;
    int rank = block.rank, last = 2 * rank + 1, order[INGOT_MAX_RANK] = {rank};
    ig_type type = x->type;
    ig_dim split[INGOT_MAX_RANK];
    type.dims[0] = split[rank] =
        ig_onnx_share(op->onnx, x, 0, block.count, "the batch is not a multiple of the block");
    for (int i = 0; i < rank; i++) {
        split[i] = block.sizes[i];
        split[rank + 1 + i] = type.dims[1 + i];
        type.dims[1 + i] = ig_dim_mul(pool, type.dims[1 + i], block.sizes[i]);
        order[1 + 2 * i] = rank + 1 + i;
        order[2 + 2 * i] = i;
    }
    split[last] = block.rest;
    order[last] = last;
    x = ig_transpose(op->b, ig_reshape(op->b, x, last + 1, split), order);
    x = ig_reshape(op->b, x, type.rank, type.dims);
    for (int i = 0; i < rank; i++) {
        ig_dim before = block.pairs[2 * i], after = block.pairs[2 * i + 1];
        ig_dim kept = ig_dim_sub(pool, type.dims[1 + i], ig_dim_add(pool, before, after));
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO,
                     ig_dim_min(pool, kept, ig_dim_min(pool, before, after)),
                     "a crop is negative or too long", &type, NULL);
        x = ig_slice(op->b, x, 1 + i, before, kept, 1);
    }
    return x;
}

const ig_tf_operator ig_tf_moves[] = {
    {"Reshape", lower_reshape, 2, NULL},
    {"Squeeze", lower_squeeze, 1, NULL},
    {"ExpandDims", lower_expand_dims, 2, NULL},
    {"Transpose", lower_transpose, 2, NULL},
    {"Concat", lower_concat, 2, NULL},
    {"Pack", lower_pack, 1, NULL},
    {"Tile", ig_tf_lower_alias, 2, "Tile"},
    {"BroadcastTo", ig_tf_lower_alias, 2, "Expand"},
    {"Pad", lower_pad, 2, NULL},
    {"MirrorPad", lower_mirror_pad, 2, NULL},
    {"DepthToSpace", lower_blocks_and_depth, 1, "DepthToSpace"},
    {"SpaceToDepth", lower_blocks_and_depth, 1, "SpaceToDepth"},
    {"SpaceToBatchND", lower_space_to_batch, 3, "paddings"},
    {"BatchToSpaceND", lower_batch_to_space, 3, "crops"},
    {0},
};
