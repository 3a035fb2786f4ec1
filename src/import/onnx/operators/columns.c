/* Col2Im, in which each point of the image adds up the blocks that cover it. */
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

/* The batch, the channels and the blocks over a point take the other axes of the domain. */
enum { MAX_AXES = INGOT_MAX_RANK - 3 };

typedef struct {
    int rank;
    int64_t stride[MAX_AXES], dilation[MAX_AXES], pads[2 * MAX_AXES];
    ig_dim image[MAX_AXES], block[MAX_AXES];
    ig_dim places[MAX_AXES]; /* how many blocks there are along an axis */
    ig_dim tried[MAX_AXES];  /* how many of a block's taps can fall on one point */
} layout;

static void measure_axis(ig_lowering *op, layout *l, int i)
{
    ig_dims *pool = op->b->dims;
    const ig_type *x = &op->inputs[0]->type;
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ONE, l->block[i], "the block is empty", x, NULL);
    ig_dim span = ig_dim_affine(pool, l->block[i], l->dilation[i], -l->dilation[i]);
    ig_dim room = ig_dim_affine(pool, l->image[i], 1, l->pads[i] + l->pads[l->rank + i]);
    room = ig_dim_sub(pool, room, span);
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ONE, room, "the block is larger than the padded image",
                 x, NULL);
    l->places[i] = ig_dim_ceil_div(pool, room, l->stride[i]);
    l->tried[i] = ig_dim_ceil_div(pool, l->block[i], l->dilation[i] == 1 ? l->stride[i] : 1);
}

static bool read_layout(ig_lowering *op, layout *l)
{
    ig_value *x = op->inputs[0];
    ig_onnx_list image = ig_onnx_entries(op, "image_shape", op->inputs[1]);
    ig_onnx_list block = ig_onnx_entries(op, "block_shape", op->inputs[2]);
    if (image.count != block.count || image.count < 1)
        IG_INVALID(op, "'image_shape' has %d entries and 'block_shape' %d", image.count,
                   block.count);
    if (image.count > MAX_AXES)
        IG_REFUSE(op, "the image has %d axes; the limit is %d", image.count, MAX_AXES);
    if (!ig_onnx_check_rank(op, x, 3, 3)) return false;
    l->rank = image.count;
    ig_onnx_list_attribute(op, "strides", l->rank, 1, l->stride);
    ig_onnx_list_attribute(op, "dilations", l->rank, 1, l->dilation);
    ig_onnx_list_attribute(op, "pads", 2 * l->rank, 0, l->pads);
    for (int i = 0; i < l->rank; i++) {
        l->image[i] = ig_onnx_as_size(op, image.items[i], "'image_shape' has a negative size", x);
        l->block[i] = ig_onnx_as_size(op, block.items[i], "'block_shape' has a negative size", x);
        measure_axis(op, l, i);
    }
    ig_add_guard(
        op->b, IG_GUARD_EQUAL, x->type.dims[2], ig_dim_product(op->b->dims, l->places, l->rank),
        "the last axis does not have a column for each block of the image", &x->type, NULL);
    return ig_builder_ok(op->b);
}

/* number * base + digit */
static ig_reg append_digit(ig_expr *e, ig_reg number, ig_dim base, ig_reg digit)
{
    number = ig_expr_binary(e, IG_MUL, number, ig_expr_dim(e, INGOT_INT64, base));
    return ig_expr_binary(e, IG_ADD, number, digit);
}

static ig_reg is_index(ig_expr *e, ig_reg index, ig_dim size)
{
    ig_reg last = ig_expr_with(e, IG_SUB, ig_expr_dim(e, INGOT_INT64, size), 1);
    return ig_onnx_within(e, index, ig_expr_integer(e, INGOT_INT64, 0), last);
}

/* Over [N, C, the image's axes..., the taps that are tried]. */
static ig_reg covering_element(ig_expr *e, ig_value *x, const layout *l)
{
    ig_reg row = ig_expr_coord(e, INGOT_INT64, 1), column = ig_expr_integer(e, INGOT_INT64, 0);
    ig_reg left = ig_expr_coord(e, INGOT_INT64, 2 + l->rank),
           covers = ig_expr_integer(e, INGOT_BOOL, 1);
    for (int i = 0; i < l->rank; i++) {
        double stride = (double)l->stride[i];
        ig_reg tried = ig_expr_dim(e, INGOT_INT64, l->tried[i]);
        ig_reg tap = ig_expr_binary(e, IG_REM, left, tried);
        left = ig_expr_binary(e, IG_DIV, left, tried);
        ig_reg point =
            ig_expr_with(e, IG_ADD, ig_expr_coord(e, INGOT_INT64, 2 + i), (double)l->pads[i]);
        if (l->dilation[i] == 1)
            tap = ig_expr_binary(e, IG_ADD, ig_expr_with(e, IG_MUL, tap, stride),
                                 ig_expr_with(e, IG_REM, point, stride));
        ig_reg start =
            ig_expr_binary(e, IG_SUB, point, ig_expr_with(e, IG_MUL, tap, (double)l->dilation[i]));
        ig_reg place = ig_expr_with(e, IG_DIV, start, stride);
        covers = ig_expr_binary(
            e, IG_AND, covers,
            ig_expr_binary(e, IG_EQUAL, ig_expr_with(e, IG_MUL, place, stride), start));
        covers = ig_expr_binary(e, IG_AND, covers, is_index(e, place, l->places[i]));
        covers = ig_expr_binary(e, IG_AND, covers, is_index(e, tap, l->block[i]));
        row = append_digit(e, row, l->block[i], tap);
        column = append_digit(e, column, l->places[i], place);
    }
    ig_reg at[] = {ig_expr_coord(e, INGOT_INT64, 0), row, column};
    return ig_onnx_or_zero(e, covers, ig_expr_fetch(e, x, at));
}

static ig_value *lower_col2im(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *x = op->inputs[0];
    layout l = {0};
    if (!read_layout(op, &l)) return x;
    ig_type domain = {x->type.dtype, l.rank + 3, {x->type.dims[0]}};
    domain.dims[1] = ig_onnx_share(op, x, 1, ig_dim_product(pool, l.block, l.rank),
                                   "axis 1 is not a multiple of the block's size");
    for (int i = 0; i < l.rank; i++) domain.dims[2 + i] = l.image[i];
    domain.dims[2 + l.rank] = ig_dim_product(pool, l.tried, l.rank);
    ig_expr e = {.b = op->b};
    return ig_onnx_fold_last(&e, IG_REDUCE_SUM, covering_element(&e, x, &l), &domain, 1);
}

const ig_onnx_operator ig_onnx_columns[] = {
    {"Col2Im", lower_col2im, 3, 3, IG_TAKES_NUMBER, 0},
    {0},
};
