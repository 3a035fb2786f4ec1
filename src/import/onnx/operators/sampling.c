/* Operators that read a picture or a volume between its points. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <inttypes.h>

typedef enum { LINEAR, NEAREST, CUBIC } interpolation;
typedef enum { ZEROS, BORDER, REFLECTION } padding;

/* The points that a sample reads along one axis. */
typedef struct {
    int count;
    ig_reg points[4]; /* whole numbers, as floats */
    ig_reg weights[4];
} taps;

/* A sample of x [N, C, ...], whose first two indices the caller puts in `at`. */
typedef struct {
    ig_expr e;
    ig_value *x;
    padding padding;
    ig_scalar_op combine; /* of the weighted points */
    taps axes[INGOT_MAX_RANK];
    ig_reg at[INGOT_MAX_RANK];
} sample;

static ig_reg subtract_from(ig_expr *e, double constant, ig_reg x)
{
    return ig_expr_binary(e, IG_SUB, ig_expr_real(e, ig_expr_type(e, x), constant), x);
}

static taps taps_around(ig_expr *e, ig_reg place, interpolation mode)
{
    if (mode == NEAREST) return (taps){.count = 1, .points = {ig_expr_unary(e, IG_ROUND, place)}};
    ig_reg below = ig_expr_unary(e, IG_FLOOR, place);
    ig_reg past = ig_expr_binary(e, IG_SUB, place, below), rest = subtract_from(e, 1, past);
    if (mode == LINEAR) return (taps){2, {below, ig_expr_with(e, IG_ADD, below, 1)}, {rest, past}};
    const double a = -0.75;
    taps t = {.count = 4};
    for (int i = 0; i < 4; i++) t.points[i] = ig_expr_with(e, IG_ADD, below, i - 1);
    t.weights[0] = ig_onnx_cubic_far(e, ig_expr_with(e, IG_ADD, past, 1), a);
    t.weights[1] = ig_onnx_cubic_near(e, past, a);
    t.weights[2] = ig_onnx_cubic_near(e, rest, a);
    t.weights[3] = ig_onnx_cubic_far(e, ig_expr_with(e, IG_ADD, rest, 1), a);
    return t;
}

/* Mirrors the points into the `span` that starts at `low`. */
static void reflect(ig_expr *e, taps *t, double low, ig_reg span)
{
    span = ig_expr_with(e, IG_MAX, span, 1);
    for (int i = 0; i < t->count; i++) {
        ig_reg x = ig_expr_unary(e, IG_ABS, ig_expr_with(e, IG_SUB, t->points[i], low));
        x = ig_expr_binary(e, IG_REM, x, ig_expr_with(e, IG_MUL, span, 2));
        x = ig_expr_unary(e, IG_ABS, ig_expr_binary(e, IG_SUB, x, span));
        t->points[i] = ig_expr_with(e, IG_ADD, ig_expr_binary(e, IG_SUB, span, x), low);
    }
}

static ig_reg or_zero(ig_expr *e, ig_reg condition, ig_reg x)
{
    return ig_expr_select(e, condition, x, ig_expr_real(e, ig_expr_type(e, x), 0));
}

static ig_reg last_point(sample *s, ingot_dtype real, int axis)
{
    return ig_expr_dim(&s->e, real, ig_dim_affine(s->e.b->dims, s->x->type.dims[axis], 1, -1));
}

/* Over the axes from `axis` on. A fetch clamps, which is the BORDER padding. */
static ig_reg blend(sample *s, int axis)
{
    ig_expr *e = &s->e;
    if (axis == s->x->type.rank) return ig_expr_fetch(e, s->x, s->at);
    const taps *t = &s->axes[axis];
    ig_reg total = 0;
    for (int i = 0; i < t->count && ig_builder_ok(e->b); i++) {
        s->at[axis] = ig_expr_cast(e, INGOT_INT32, t->points[i]);
        ig_reg term = blend(s, axis + 1);
        if (t->count > 1)
            term = ig_expr_binary(e, IG_MUL, term,
                                  ig_expr_cast(e, ig_expr_type(e, term), t->weights[i]));
        if (s->padding == ZEROS) {
            ingot_dtype real = ig_expr_type(e, t->points[i]);
            ig_reg first = ig_expr_real(e, real, 0), last = last_point(s, real, axis);
            term = or_zero(e, ig_onnx_within(e, t->points[i], first, last), term);
        }
        total = i ? ig_expr_binary(e, s->combine, total, term) : term;
    }
    return total;
}

static ig_value *lower_grid_sample(ig_lowering *op)
{
    /* The last two are the words of the opsets before 20. */
    static const char *const MODES[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const interpolation MEANINGS[] = {LINEAR, NEAREST, CUBIC, LINEAR, CUBIC};
    static const char *const PADDINGS[] = {"zeros", "border", "reflection", NULL};
    ig_value *x = op->inputs[0], *grid = op->inputs[1];
    interpolation mode = MEANINGS[ig_onnx_choice(op, "mode", MODES)];
    bool corners = ig_onnx_int(op, "align_corners", 0) != 0;
    int rank = x->type.rank, axes[INGOT_MAX_RANK] = {0};
    if (!ig_onnx_check_rank(op, x, 3, INGOT_MAX_RANK)) return x;
    if (!ig_dtype_is_float(grid->type.dtype)) return IG_INVALID(op, "the grid must hold floats");
    if (mode != NEAREST && !ig_dtype_is_float(x->type.dtype))
        return IG_REFUSE(op, "an input of type %s is supported only in mode 'nearest'",
                         ingot_dtype_name(x->type.dtype));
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
    sample s = {.e.b = op->b, .x = x, .combine = IG_ADD};
    s.padding = (padding)ig_onnx_choice(op, "padding_mode", PADDINGS);
    ig_expr *e = &s.e;
    for (int axis = 2; axis < rank; axis++) {
        ig_reg place = ig_onnx_load_entry(e, grid, rank - 1, rank - 1 - axis, axes, &type);
        ig_reg span = ig_expr_dim(e, grid->type.dtype, x->type.dims[axis]);
        span = ig_expr_with(e, IG_SUB, span, corners);
        place = ig_expr_binary(e, IG_MUL, ig_expr_with(e, IG_ADD, place, 1), span);
        place = ig_expr_with(e, IG_MUL, ig_expr_with(e, IG_SUB, place, !corners), 0.5);
        s.axes[axis] = taps_around(e, place, mode);
        if (s.padding == REFLECTION) reflect(e, &s.axes[axis], corners ? 0 : -0.5, span);
    }
    for (int axis = 0; axis < 2; axis++) s.at[axis] = ig_expr_coord(e, INGOT_INT32, axis);
    return ig_map(e, blend(&s, 2), &type);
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
    ig_onnx_list size = ig_onnx_required_integers(op, "size", op->inputs[1]);
    if (size.count != 4 && size.count != 5)
        return IG_INVALID(op, "'size' has %d entries, and must have 4 or 5", size.count);
    int spatial = size.count - 2;
    ig_dim matrices[] = {size.items[0], ig_dim_const(pool, spatial),
                         ig_dim_const(pool, spatial + 1)};
    if (!ig_onnx_check_shape(op, theta, 3, matrices, "'theta' does not fit 'size'")) return theta;
    ig_type type = {theta->type.dtype, size.count, {theta->type.dims[0]}};
    for (int axis = 1; axis <= spatial; axis++) {
        type.dims[axis] = size.items[axis + 1];
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, type.dims[axis], "a size is negative", NULL,
                     NULL);
    }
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

static ig_dim positive_size(ig_lowering *op, const char *name)
{
    int64_t size = ig_onnx_int(op, name, 1);
    if (size >= 1 && size <= INT32_MAX) return ig_dim_const(op->b->dims, size);
    IG_INVALID(op, "'%s' is %" PRId64 ", which is out of range", name, size);
    return IG_ONE;
}

/* Where a sample lies on axis 2 or 3, in a domain of [regions, C, bins, bins, samples, samples]. */
static ig_reg place_in_region(ig_lowering *op, ig_expr *e, const ig_type *domain, int axis)
{
    static const char *const MAPPINGS[] = {"half_pixel", "output_half_pixel", NULL};
    bool shifted =
        ig_onnx_choice(op, "coordinate_transformation_mode", MAPPINGS) == 0 && op->opset >= 16;
    ingot_dtype real = domain->dtype;
    ig_reg ends[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = ig_onnx_load_entry(e, op->inputs[1], 1, 2 * i + 3 - axis, (int[]){0, -1}, domain);
        ends[i] = ig_expr_with(e, IG_MUL, ends[i], ig_onnx_float(op, "spatial_scale", 1));
        ends[i] = ig_expr_with(e, IG_SUB, ends[i], shifted ? 0.5 : 0);
    }
    ig_reg length = ig_expr_binary(e, IG_SUB, ends[1], ends[0]);
    if (!shifted) length = ig_expr_with(e, IG_MAX, length, 1);
    ig_reg bin = ig_expr_binary(e, IG_DIV, length, ig_expr_dim(e, real, domain->dims[axis]));
    ig_reg start = ig_expr_binary(e, IG_MUL, ig_expr_coord(e, real, axis), bin);
    ig_reg inner = ig_expr_with(e, IG_ADD, ig_expr_coord(e, real, axis + 2), 0.5);
    inner = ig_expr_binary(e, IG_MUL, inner, bin);
    inner = ig_expr_binary(e, IG_DIV, inner, ig_expr_dim(e, real, domain->dims[axis + 2]));
    return ig_expr_binary(e, IG_ADD, ig_expr_binary(e, IG_ADD, ends[0], start), inner);
}

/* Mode 'max' is ONNX's: the largest weighted point, not the largest sample. */
static ig_value *lower_roi_align(ig_lowering *op)
{
    static const char *const MODES[] = {"avg", "max", NULL};
    ig_value *x = op->inputs[0], *regions = op->inputs[1], *images = op->inputs[2];
    bool largest = ig_onnx_choice(op, "mode", MODES) == 1;
    int64_t ratio = ig_onnx_int(op, "sampling_ratio", 0);
    if (ratio == 0)
        return IG_REFUSE(op, "a 'sampling_ratio' of 0, which lets each region's size set its "
                             "number of samples, is not supported; export the model with a fixed "
                             "one, such as 2");
    ig_dim samples = positive_size(op, "sampling_ratio"), count = regions->type.dims[0];
    ig_type domain = {x->type.dtype, 6, {count, x->type.dims[1], 0, 0, samples, samples}};
    domain.dims[2] = positive_size(op, "output_height");
    domain.dims[3] = positive_size(op, "output_width");
    if (!ig_onnx_check_rank(op, x, 4, 4) || !ig_onnx_check_same_type(op, x, regions) ||
        !ig_onnx_check_shape(op, regions, 2, (ig_dim[]){count, ig_dim_const(op->b->dims, 4)},
                             "a region needs four coordinates") ||
        !ig_onnx_check_shape(op, images, 1, &count, "each region needs a batch index") ||
        !ig_onnx_check_indices(op, images) || !ig_onnx_check_fetchable(op, x, &domain))
        return x;
    sample s = {.e.b = op->b, .x = x, .padding = BORDER, .combine = largest ? IG_MAX : IG_ADD};
    ig_expr *e = &s.e;
    ig_reg near[2];
    for (int axis = 2; axis < 4; axis++) {
        ig_reg place = place_in_region(op, e, &domain, axis);
        ig_reg size = ig_expr_dim(e, domain.dtype, x->type.dims[axis]);
        near[axis - 2] = ig_onnx_within(e, place, ig_expr_real(e, domain.dtype, -1), size);
        place = ig_expr_with(e, IG_MAX, place, 0);
        place = ig_expr_binary(e, IG_MIN, place, last_point(&s, domain.dtype, axis));
        s.axes[axis] = taps_around(e, place, LINEAR);
    }
    s.at[0] = ig_expr_cast(e, INGOT_INT32, ig_onnx_load_along(e, images, (int[]){0}, &domain));
    s.at[1] = ig_expr_coord(e, INGOT_INT32, 1);
    ig_reg term = blend(&s, 2);
    term = or_zero(e, ig_expr_binary(e, IG_AND, near[0], near[1]), term);
    if (!largest) term = ig_expr_with(e, IG_MUL, term, 1 / (double)(ratio * ratio));
    return ig_onnx_fold_last(e, largest ? IG_REDUCE_MAX : IG_REDUCE_SUM, term, &domain, 2);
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
    sample s = {.e.b = op->b, .x = op->inputs[0], .padding = ZEROS, .combine = IG_ADD};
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
        s.axes[2 + i] = taps_around(e, ig_expr_binary(e, IG_ADD, place, offset), LINEAR);
    }
    s.at[0] = ig_expr_coord(e, INGOT_INT32, 0);
    ig_reg first = ig_expr_coord(e, INGOT_INT32, 1);
    first = ig_expr_binary(e, IG_MUL, first, ig_expr_dim(e, INGOT_INT32, domain->dims[2]));
    s.at[1] = ig_expr_binary(e, IG_ADD, first, ig_expr_coord(e, INGOT_INT32, 2));
    ig_reg value = blend(&s, 2);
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
    ig_dim groups = positive_size(op, "group"), offset_groups = positive_size(op, "offset_group");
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
    {"RoiAlign", lower_roi_align, 3, 3, IG_TAKES_FLOAT, 0},
    {0},
};
