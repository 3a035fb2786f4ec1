/* Resize and Upsample. */
#include "graph/control.h"
#include "graph/phrase.h"
#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"
#include "import/onnx/resampling.h"

#include <inttypes.h>
#include <math.h>

typedef ig_resize_plan plan;

static bool is_empty(const ig_lowering *op, const ig_value *x)
{
    return !x || ig_onnx_count(op->b->dims, &x->type) == 0;
}

static ig_dim scaled_size(ig_lowering *op, ig_dim size, ig_number scale)
{
    ig_dims *pool = op->b->dims;
    ig_number n[] = {ig_number_of_dim(pool, INGOT_FLOAT32, size), scale};
    n[0] = ig_number_apply(pool, IG_MUL, INGOT_FLOAT32, INGOT_FLOAT32, n, 2);
    n[0] = ig_number_apply(pool, IG_CAST, INGOT_INT64, INGOT_FLOAT32, n, 1);
    if (n[0].kind == IG_NUMBER_RATIO) return n[0].over;
    if (n[0].kind == IG_NUMBER_CONSTANT && n[0].constant.integer <= IG_SYMBOL_MAX)
        return ig_dim_const(pool, n[0].constant.integer);
    IG_REFUSE(op, "a scale of %g is out of range", scale.constant.real);
    return IG_ONE;
}

/* Old exporters write a size as a scale: the wanted size over the input's. False if the ratio is
 * not certain to give a whole size. */
static bool size_from_ratio(ig_dims *pool, ig_number scale, ig_dim *size)
{
    ig_dim product = ig_dim_mul(pool, *size, scale.over);
    if (scale.under != *size && ig_dim_mod(pool, product, scale.under) != IG_ZERO) return false;
    *size = scale.under == *size ? scale.over : ig_dim_div(pool, product, scale.under);
    return true;
}

static void set_scale(ig_lowering *op, plan *p, int axis, ig_number scale)
{
    if (scale.kind != IG_NUMBER_CONSTANT) {
        if (scale.kind == IG_NUMBER_UNKNOWN || !size_from_ratio(op->b->dims, scale, &p->dims[axis]))
            p->computed |= 1U << axis;
    } else if (!(scale.constant.real > 0)) {
        IG_INVALID(op, "a scale is %g, and must be positive", scale.constant.real);
    } else if (scale.constant.real != 1) {
        p->resize.scales[axis] = (float)scale.constant.real;
        p->dims[axis] = scaled_size(op, p->dims[axis], scale);
    }
}

static bool check_count(ig_lowering *op, const plan *p, const char *name, int64_t count)
{
    if (count < 0)
        IG_REFUSE(op, "'%s' must have a fixed number of entries", name);
    else if (count != p->axis_count)
        IG_INVALID(op, "'%s' has %" PRId64 " entries for %d axes of an input of shape %s", name,
                   count, p->axis_count, ig_shape_phrase(op->b->dims, &op->inputs[0]->type).text);
    return ig_builder_ok(op->b);
}

/* FP32, with an entry of `dims` for each of the plan's axes. */
static ig_value *sizes_on_axes(ig_builder *b, const plan *p, const ig_dim *dims)
{
    ig_dim sizes[INGOT_MAX_RANK];
    for (int i = 0; i < p->axis_count; i++) sizes[i] = dims[p->axes[i]];
    ig_type type = {INGOT_INT64, 1, {ig_dim_const(b->dims, p->axis_count)}};
    return ig_cast(b, ig_dims_tensor(b, &type, sizes), INGOT_FLOAT32);
}

/* Has a run work out floor(size * scale + shift) for each axis whose scale is computed. */
static void read_scaled_sizes(ig_lowering *op, plan *p, double shift)
{
    ig_value *x = op->inputs[0], *own = sizes_on_axes(op->b, p, x->type.dims);
    ig_expr e = {.b = op->b};
    ig_reg scale = ig_expr_load(&e, p->scales);
    ig_reg size = ig_expr_binary(&e, IG_MUL, ig_expr_load(&e, own), scale);
    size = ig_expr_cast(&e, INGOT_INT64, ig_expr_with(&e, IG_ADD, size, shift));
    ig_reg positive = ig_expr_binary(&e, IG_LESS, ig_expr_real(&e, INGOT_FLOAT32, 0), scale);
    size = ig_expr_select(&e, positive, size, ig_expr_integer(&e, INGOT_INT64, -1));
    ig_value *sizes = ig_map(&e, size, &(ig_type){INGOT_INT64, 1, {own->type.dims[0]}});
    const ig_dim *read = ig_read_sizes(op->b, sizes, "scaled size", -1, IG_SYMBOL_MAX);
    for (int i = 0; read && i < p->axis_count; i++)
        if (p->computed >> p->axes[i] & 1)
            p->dims[p->axes[i]] = ig_onnx_as_size(op, read[i], "a scale is not positive", x);
}

static void use_scales(ig_lowering *op, plan *p, ig_value *operand)
{
    if (!ig_dtype_is_float(operand->type.dtype))
        IG_INVALID(op, "'scales' must be float32, not %s", ingot_dtype_name(operand->type.dtype));
    if (!check_count(op, p, "scales", ig_onnx_count(op->b->dims, &operand->type))) return;
    int count;
    const ig_number *known = ig_onnx_known_numbers(op, operand, &count);
    for (int i = 0; i < p->axis_count; i++)
        set_scale(op, p, p->axes[i], known ? known[i] : ig_onnx_entry_at(op, operand, i));
    if (!p->computed) return;
    operand = ig_reshape(op->b, operand, 1, (ig_dim[]){ig_dim_const(op->b->dims, p->axis_count)});
    p->scales = ig_cast(op->b, operand, INGOT_FLOAT32);
    read_scaled_sizes(op, p, 0);
}

/* One scale for all axes, so that the result fits inside the sizes or covers them. */
static void keep_aspect_ratio(ig_lowering *op, plan *p, bool cover)
{
    ig_builder *b = op->b;
    ig_value *own = sizes_on_axes(b, p, op->inputs[0]->type.dims);
    ig_value *scale = ig_binary(b, IG_DIV, sizes_on_axes(b, p, p->dims), own);
    scale = ig_reduce_axes(b, cover ? IG_REDUCE_MAX : IG_REDUCE_MIN, scale, 1, false);
    if (scale->varies) {
        p->scales = ig_broadcast(b, scale, 1, own->type.dims);
        for (int i = 0; i < p->axis_count; i++) p->computed |= 1U << p->axes[i];
        read_scaled_sizes(op, p, 0.5);
        return;
    }
    float factor = (float)ig_contents_at(op->contents, scale, 0).constant.real;
    if (!isfinite(factor)) IG_INVALID(op, "an empty axis has no aspect ratio to keep");
    for (int i = 0; i < p->axis_count; i++) {
        ig_scalar size = ig_contents_at(op->contents, own, i).constant;
        size.real = roundf(factor * (float)size.real);
        size = ig_scalar_apply(IG_CAST, INGOT_INT64, INGOT_FLOAT32, &size);
        p->dims[p->axes[i]] = ig_dim_const(b->dims, size.integer);
        p->resize.scales[p->axes[i]] = factor == 1 ? 0 : factor;
    }
}

static void use_sizes(ig_lowering *op, plan *p, ig_value *operand)
{
    static const char *const POLICIES[] = {"stretch", "not_larger", "not_smaller", NULL};
    ig_onnx_list sizes = ig_onnx_entries(op, "sizes", operand);
    if (!check_count(op, p, "sizes", sizes.count)) return;
    for (int i = 0; i < sizes.count; i++)
        p->dims[p->axes[i]] =
            ig_onnx_as_size(op, sizes.items[i], "a size is negative", op->inputs[0]);
    int policy = ig_onnx_choice(op, "keep_aspect_ratio_policy", POLICIES);
    if (policy && p->axis_count) keep_aspect_ratio(op, p, policy == 2);
}

static plan start_plan(ig_lowering *op)
{
    /* The last is the first opsets' word for linear. */
    static const char *const MODES[] = {"nearest", "linear", "cubic", "bilinear", NULL};
    static const ig_resize_mode MEANINGS[] = {IG_RESIZE_NEAREST, IG_RESIZE_LINEAR, IG_RESIZE_CUBIC,
                                              IG_RESIZE_LINEAR};
    const ig_type *x = &op->inputs[0]->type;
    plan p = {.resize.mode = MEANINGS[ig_onnx_choice(op, "mode", MODES)]};
    if (x->dtype == INGOT_BOOL && p.resize.mode != IG_RESIZE_NEAREST)
        IG_INVALID(op, "bools cannot be interpolated");
    p.axis_count = ig_onnx_axes(op, ig_onnx_integers(op, "axes", NULL), x->rank, x->rank, p.axes);
    for (int axis = 0; axis < x->rank; axis++) p.dims[axis] = x->dims[axis];
    return p;
}

/* Resamples those of the axes in `mask` that really change. */
static ig_value *resample(ig_builder *b, ig_value *x, plan p, unsigned mask)
{
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (!(mask >> axis & 1)) {
            p.dims[axis] = x->type.dims[axis];
            p.resize.scales[axis] = 0;
        }
        if (p.dims[axis] != x->type.dims[axis] || p.resize.scales[axis] != 0)
            p.resize.axes |= 1U << axis;
    }
    return p.resize.axes ? ig_resize_to(b, x, &p.resize, p.dims) : x;
}

/* Also Resize of opset 10, whose nearest mode rounds up on the axes that shrink. */
static ig_value *lower_upsample(ig_lowering *op)
{
    plan p = start_plan(op);
    p.resize.mapping = IG_ASYMMETRIC;
    p.resize.rounding = IG_ROUND_DOWN;
    const ig_onnx_attribute *scales = ig_onnx_find(op, "scales", IG_ONNX_FLOATS);
    if (op->inputs[1])
        use_scales(op, &p, op->inputs[1]);
    else if (!scales)
        return IG_INVALID(op, "'scales' is missing");
    else if (check_count(op, &p, "scales", scales->real_count))
        for (int i = 0; i < p.axis_count; i++)
            set_scale(op, &p, p.axes[i],
                      ig_number_of_scalar((ig_scalar){.real = scales->reals[i]}));
    p.ceil_where_shrinking = true;
    if (p.computed) return ig_onnx_resample(op, op->inputs[0], &p);
    unsigned shrinking = 0;
    for (int axis = 0; p.resize.mode == IG_RESIZE_NEAREST && axis < INGOT_MAX_RANK; axis++)
        if (p.resize.scales[axis] > 0 && p.resize.scales[axis] < 1) shrinking |= 1U << axis;
    ig_value *grown = resample(op->b, op->inputs[0], p, ~shrinking);
    p.resize.rounding = IG_ROUND_UP;
    return resample(op->b, grown, p, shrinking);
}

/* half_pixel_symmetric is half_pixel wherever no size was rounded. */
static bool may_round_sizes(const ig_lowering *op, const plan *p)
{
    for (int axis = 0; axis < op->inputs[0]->type.rank; axis++) {
        float scale = p->resize.scales[axis];
        int64_t size = ig_dim_const_or(op->b->dims, op->inputs[0]->type.dims[axis], 1);
        if (scale * (float)size != floorf(scale * (float)size)) return true;
    }
    return p->computed != 0;
}

static void use_crop(ig_lowering *op, plan *p)
{
    ig_dim count = ig_dim_const(op->b->dims, 2 * (int64_t)p->axis_count);
    p->crop = op->inputs[1];
    if (!p->crop || !ig_dtype_is_float(p->crop->type.dtype))
        IG_INVALID(op, "tf_crop_and_resize needs a 'roi' of floats");
    else
        ig_onnx_check_shape(op, p->crop, 1, &count, "'roi' needs a start and an end for each axis");
}

static ig_value *lower_resize(ig_lowering *op)
{
    enum { SYMMETRIC = IG_TF_HALF_PIXEL_FOR_NN + 1, CROP };
    static const char *const MAPPINGS[] = {[IG_HALF_PIXEL] = "half_pixel",
                                           [IG_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel",
                                           [IG_ALIGN_CORNERS] = "align_corners",
                                           [IG_ASYMMETRIC] = "asymmetric",
                                           [IG_TF_HALF_PIXEL_FOR_NN] = "tf_half_pixel_for_nn",
                                           [SYMMETRIC] = "half_pixel_symmetric",
                                           [CROP] = "tf_crop_and_resize",
                                           NULL};
    static const char *const ROUNDINGS[] = {[IG_HALF_DOWN] = "round_prefer_floor",
                                            [IG_HALF_UP] = "round_prefer_ceil",
                                            [IG_ROUND_DOWN] = "floor",
                                            [IG_ROUND_UP] = "ceil",
                                            NULL};
    if (op->opset < 11) return lower_upsample(op);
    plan p = start_plan(op);
    int mapping = ig_onnx_choice(op, "coordinate_transformation_mode", MAPPINGS);
    p.resize.mapping = mapping >= SYMMETRIC ? IG_HALF_PIXEL : (ig_resize_mapping)mapping;
    p.resize.rounding = (ig_resize_rounding)ig_onnx_choice(op, "nearest_mode", ROUNDINGS);
    p.resize.cubic_a = ig_onnx_float(op, "cubic_coeff_a", -0.75F);
    p.resize.exclude_outside = ig_onnx_int(op, "exclude_outside", 0) != 0;
    p.antialias = ig_onnx_int(op, "antialias", 0) && p.resize.mode != IG_RESIZE_NEAREST;
    p.outside = ig_onnx_float(op, "extrapolation_value", 0);
    ig_value *scales = op->inputs[2], *sizes = op->inputs[3];
    if (is_empty(op, scales) == is_empty(op, sizes))
        return IG_INVALID(op, "it needs either 'scales' or 'sizes', and not both");
    if (is_empty(op, sizes))
        use_scales(op, &p, scales);
    else
        use_sizes(op, &p, sizes);
    ig_onnx_ignore(op, "keep_aspect_ratio_policy"); /* means nothing with scales */
    p.symmetric = mapping == SYMMETRIC && may_round_sizes(op, &p);
    if (mapping == CROP) use_crop(op, &p);
    if (p.computed || p.antialias || p.symmetric || p.crop)
        return ig_onnx_resample(op, op->inputs[0], &p);
    return resample(op->b, op->inputs[0], p, ~0U);
}

const ig_onnx_operator ig_onnx_resizing[] = {
    {"Resize", lower_resize, 1, 4, IG_TAKES_ANY, 0},
    {"Upsample", lower_upsample, 1, 2, IG_TAKES_ANY, 0},
    {0},
};
