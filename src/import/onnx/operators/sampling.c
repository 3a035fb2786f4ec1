/* Operators that read a picture or a volume between its points. */
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/interpolation.h"
#include "import/onnx/operators.h"

/* Mirrors the points into the `span` that starts at `low`. */
static void reflect(ig_expr *e, ig_sample_taps *t, double low, ig_reg span)
{
    span = ig_expr_with(e, IG_MAX, span, 1);
    for (int i = 0; i < t->count; i++) {
        ig_reg x = ig_expr_unary(e, IG_ABS, ig_expr_with(e, IG_SUB, t->points[i], low));
        x = ig_expr_binary(e, IG_REM, x, ig_expr_with(e, IG_MUL, span, 2));
        x = ig_expr_unary(e, IG_ABS, ig_expr_binary(e, IG_SUB, x, span));
        t->points[i] = ig_expr_with(e, IG_ADD, ig_expr_binary(e, IG_SUB, span, x), low);
    }
}

static ig_value *lower_grid_sample(ig_lowering *op)
{
    /* The last two are the words of the opsets before 20. */
    static const char *const MODES[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const ig_resize_mode MEANINGS[] = {IG_RESIZE_LINEAR, IG_RESIZE_NEAREST, IG_RESIZE_CUBIC,
                                              IG_RESIZE_LINEAR, IG_RESIZE_CUBIC};
    static const char *const PADDINGS[] = {"zeros", "border", "reflection", NULL};
    ig_value *x = op->inputs[0], *grid = op->inputs[1];
    ig_resize_mode mode = MEANINGS[ig_onnx_choice(op, "mode", MODES)];
    bool corners = ig_onnx_int(op, "align_corners", 0) != 0;
    int rank = x->type.rank, axes[INGOT_MAX_RANK] = {0};
    if (!ig_onnx_check_rank(op, x, 3, INGOT_MAX_RANK)) return x;
    if (!ig_dtype_is_float(grid->type.dtype)) return IG_INVALID(op, "the grid must hold floats");
    ig_type type = x->type, wanted = grid->type;
    wanted.dims[0] = type.dims[0];
    wanted.dims[rank - 1] = ig_dim_const(op->b->dims, rank - 2);
    if (!ig_onnx_check_shape(op, grid, rank, wanted.dims, "the grid does not fit the input"))
        return x;
    for (int axis = 2; axis < rank; axis++) {
        type.dims[axis] = grid->type.dims[axis - 1];
        axes[axis - 1] = axis;
    }
    axes[rank - 1] = -1;
    ig_onnx_check_fetchable(op, x, &type);
    if (mode != IG_RESIZE_NEAREST && !ig_dtype_is_float(type.dtype))
        x = ig_cast(op->b, x, INGOT_FLOAT32);
    ig_sample s = {.e.b = op->b, .x = x, .combine = IG_ADD};
    s.padding = (ig_outside)ig_onnx_choice(op, "padding_mode", PADDINGS);
    ig_expr *e = &s.e;
    for (int axis = 2; axis < rank; axis++) {
        ig_reg place = ig_onnx_load_entry(e, grid, rank - 1, rank - 1 - axis, axes, &type);
        ig_reg span = ig_expr_dim(e, grid->type.dtype, x->type.dims[axis]);
        span = ig_expr_with(e, IG_SUB, span, corners);
        place = ig_expr_binary(e, IG_MUL, ig_expr_with(e, IG_ADD, place, 1), span);
        place = ig_expr_with(e, IG_MUL, ig_expr_with(e, IG_SUB, place, !corners), 0.5);
        s.axes[axis] = ig_onnx_taps_around(e, place, mode);
        if (s.padding == IG_OUTSIDE_REFLECTION) reflect(e, &s.axes[axis], corners ? 0 : -0.5, span);
    }
    for (int axis = 0; axis < 2; axis++) s.at[axis] = ig_expr_coord(e, INGOT_INT32, axis);
    return ig_map(e, ig_expr_cast(e, type.dtype, ig_onnx_blend(&s, 2)), &type);
}

/* The point's coordinate on an axis that runs from -1 to 1. */
static ig_reg normalized_coord(ig_expr *e, const ig_type *type, int axis, bool corners)
{
    ig_reg size = ig_expr_dim(e, type->dtype, type->dims[axis]);
    ig_reg span = ig_expr_with(e, IG_MAX, ig_expr_with(e, IG_SUB, size, corners), 1);
    ig_reg x = ig_expr_with(e, IG_MUL, ig_expr_coord(e, type->dtype, axis), 2);
    x = ig_expr_binary(e, IG_DIV, ig_expr_with(e, IG_ADD, x, !corners), span);
    return ig_expr_with(e, IG_SUB, x, 1);
}

/* A map and not a product, which FP16 mode would narrow. */
static ig_value *lower_affine_grid(ig_lowering *op)
{
    ig_dims *pool = op->b->dims;
    ig_value *theta = op->inputs[0];
    bool corners = ig_onnx_int(op, "align_corners", 0) != 0;
    ig_onnx_list size = ig_onnx_entries(op, "size", op->inputs[1]);
    if (size.count != 4 && size.count != 5)
        return IG_INVALID(op, "'size' has %d entries, and must have 4 or 5", size.count);
    int spatial = size.count - 2;
    ig_dim matrices[] = {size.items[0], ig_dim_const(pool, spatial),
                         ig_dim_const(pool, spatial + 1)};
    if (!ig_onnx_check_shape(op, theta, 3, matrices, "'theta' does not fit 'size'")) return theta;
    ig_type type = {theta->type.dtype, size.count, {theta->type.dims[0]}};
    for (int axis = 1; axis <= spatial; axis++)
        type.dims[axis] = ig_onnx_as_size(op, size.items[axis + 1], "a size is negative", theta);
    type.dims[spatial + 1] = matrices[1];
    const int axes[] = {0, spatial + 1, -1};
    ig_expr e = {.b = op->b};
    ig_reg sum = ig_onnx_load_entry(&e, theta, 2, spatial, axes, &type);
    for (int column = 0; column < spatial; column++) {
        ig_reg factor = ig_onnx_load_entry(&e, theta, 2, column, axes, &type);
        ig_reg coord = normalized_coord(&e, &type, spatial - column, corners);
        sum = ig_expr_binary(&e, IG_ADD, sum, ig_expr_binary(&e, IG_MUL, factor, coord));
    }
    return ig_map(&e, sum, &type);
}

/* An operand [N, groups * taps * entries, ...] as [N, groups, taps, entries, ...]. */
static ig_value *split_channels(ig_lowering *op, ig_value *x, const ig_type *domain, int entries,
                                const char *problem)
{
    ig_dims *pool = op->b->dims;
    ig_type split = *domain, whole = {.rank = domain->rank - 2, .dims = {domain->dims[0]}};
    split.dims[2] = domain->dims[3];
    split.dims[3] = ig_dim_const(pool, entries);
    whole.dims[1] = ig_dim_product(pool, split.dims + 1, 3);
    for (int axis = 2; axis < whole.rank; axis++) whole.dims[axis] = domain->dims[axis + 2];
    ig_onnx_check_same_type(op, op->inputs[0], x);
    ig_onnx_check_shape(op, x, whole.rank, whole.dims, problem);
    return ig_reshape(op->b, x, split.rank, split.dims);
}

/* What each tap reads, over [N, offset groups, their channels, taps, the result's places...]. */
static ig_value *deformed_columns(ig_lowering *op, const ig_window *window, const ig_type *domain)
{
    static const int AXES[] = {0, 1, 3, -1, 4, 5, 6};
    ig_value *offsets = split_channels(op, op->inputs[2], domain, window->rank,
                                       "the offsets do not fit the result and the kernel");
    ig_sample s = {
        .e.b = op->b, .x = op->inputs[0], .padding = IG_OUTSIDE_ZEROS, .combine = IG_ADD};
    ig_expr *e = &s.e;
    ig_reg taps_left = ig_expr_coord(e, INGOT_INT32, 3);
    for (int i = window->rank - 1; i >= 0; i--) {
        ig_reg tap = ig_expr_with(e, IG_REM, taps_left, (double)window->taps[i]);
        taps_left = ig_expr_with(e, IG_DIV, taps_left, (double)window->taps[i]);
        tap = ig_expr_cast(e, domain->dtype, tap);
        tap = ig_expr_with(e, IG_MUL, tap, (double)window->dilation[i]);
        ig_reg place = ig_expr_coord(e, domain->dtype, 4 + i);
        place = ig_expr_with(e, IG_MUL, place, (double)window->stride[i]);
        place = ig_expr_binary(e, IG_SUB, place, ig_expr_dim(e, domain->dtype, window->before[i]));
        place = ig_expr_binary(e, IG_ADD, place, tap);
        ig_reg offset = ig_onnx_load_entry(e, offsets, 3, i, AXES, domain);
        s.axes[2 + i] =
            ig_onnx_taps_around(e, ig_expr_binary(e, IG_ADD, place, offset), IG_RESIZE_LINEAR);
    }
    s.at[0] = ig_expr_coord(e, INGOT_INT32, 0);
    ig_reg first = ig_expr_coord(e, INGOT_INT32, 1);
    first = ig_expr_binary(e, IG_MUL, first, ig_expr_dim(e, INGOT_INT32, domain->dims[2]));
    s.at[1] = ig_expr_binary(e, IG_ADD, first, ig_expr_coord(e, INGOT_INT32, 2));
    ig_reg value = ig_onnx_blend(&s, 2);
    if (op->inputs[4]) {
        ig_value *mask = split_channels(op, op->inputs[4], domain, 1,
                                        "the mask does not fit the result and the kernel");
        value = ig_expr_binary(e, IG_MUL, value, ig_onnx_load_along(e, mask, AXES, domain));
    }
    return ig_map(e, value, domain);
}

static ig_value *lower_deform_conv(ig_lowering *op)
{
    static const char UNEVEN[] = "the channels do not divide into the groups";
    ig_builder *b = op->b;
    ig_dims *pool = b->dims;
    ig_value *x = op->inputs[0], *weights = op->inputs[1], *bias = op->inputs[3];
    ig_window window = ig_onnx_forward_window(op, weights);
    ig_dim groups = ig_onnx_positive_attribute(op, "group"),
           offset_groups = ig_onnx_positive_attribute(op, "offset_group");
    if (!ig_onnx_check_same_type(op, x, weights)) return x;
    const ig_dim *filters = weights->type.dims;
    ig_add_guard(b, IG_GUARD_EQUAL, x->type.dims[1], ig_dim_mul(pool, groups, filters[1]),
                 "the input's channels do not fit the weights", &x->type, &weights->type);
    ig_dim channels = ig_onnx_share(op, x, 1, offset_groups, UNEVEN);
    ig_dim taps_each = ig_dim_product(pool, filters + 2, window.rank);
    ig_type result = {x->type.dtype, x->type.rank, {x->type.dims[0], filters[0]}};
    ig_type domain = {
        result.dtype, result.rank + 2, {result.dims[0], offset_groups, channels, taps_each}};
    for (int i = 0; i < window.rank; i++) {
        ig_dim room = ig_dim_add(pool, window.before[i], window.after[i]);
        room = ig_dim_affine(pool, ig_dim_add(pool, room, x->type.dims[2 + i]), 1,
                             (1 - window.taps[i]) * window.dilation[i]);
        ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, room, "the kernel is larger than the input",
                     &x->type, &weights->type);
        result.dims[2 + i] = domain.dims[4 + i] = ig_dim_ceil_div(pool, room, window.stride[i]);
    }
    if (!ig_onnx_check_fetchable(op, x, &domain)) return x;
    ig_dim depth = ig_dim_mul(pool, filters[1], taps_each);
    ig_dim left[] = {groups, ig_onnx_share(op, weights, 0, groups, UNEVEN), depth};
    ig_dim right[] = {result.dims[0], groups, depth,
                      ig_dim_product(pool, result.dims + 2, window.rank)};
    ig_value *columns = ig_reshape(b, deformed_columns(op, &window, &domain), 4, right);
    ig_value *y = ig_matmul(b, ig_reshape(b, weights, 3, left), columns);
    if (bias && ig_onnx_check_same_type(op, x, bias) &&
        ig_onnx_check_shape(op, bias, 1, filters, "the bias needs an entry for each filter"))
        y = ig_binary(b, IG_ADD, y, ig_reshape(b, bias, 3, (ig_dim[]){left[0], left[1], IG_ONE}));
    return ig_reshape(b, y, result.rank, result.dims);
}

const ig_onnx_operator ig_onnx_sampling[] = {
    {"AffineGrid", lower_affine_grid, 2, 2, IG_TAKES_FLOAT, 0},
    {"DeformConv", lower_deform_conv, 3, 5, IG_TAKES_FLOAT, 0},
    {"GridSample", lower_grid_sample, 2, 2, IG_TAKES_ANY, 0},
    {0},
};
