/* Resize and Upsample. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"
#include "import/onnx/resampling.h"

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

/* Old exporters write a size as a scale: the wanted size over the input's. */
static ig_dim size_from_ratio(ig_lowering *op, ig_dim size, ig_number scale)
{
    ig_dims *pool = op->b->dims;
    if (scale.under == size) return scale.over;
    ig_dim product = ig_dim_mul(pool, size, scale.over);
    ig_add_guard(op->b, IG_GUARD_EQUAL, ig_dim_mod(pool, product, scale.under), IG_ZERO,
                 "a scale that is computed from shapes must give a whole size",
                 &op->inputs[0]->type, NULL);
    return ig_dim_div(pool, product, scale.under);
}

static void set_scale(ig_lowering *op, plan *p, int axis, ig_number scale)
{
    ig_dim size = op->inputs[0]->type.dims[axis];
    if (scale.kind == IG_NUMBER_RATIO) {
        p->dims[axis] = size_from_ratio(op, size, scale);
    } else if (!(scale.constant.real > 0)) {
        IG_INVALID(op, "a scale is %g, and must be positive", scale.constant.real);
    } else if (scale.constant.real != 1) {
        p->resize.scales[axis] = (float)scale.constant.real;
        p->dims[axis] = scaled_size(op, size, scale);
    }
}

static bool check_count(ig_lowering *op, const plan *p, const char *name, int count)
{
    if (count != p->axis_count)
        IG_INVALID(op, "'%s' has %d entries for %d axes", name, count, p->axis_count);
    return ig_builder_ok(op->b);
}

static void use_scales(ig_lowering *op, plan *p, ig_value *operand)
{
    if (!ig_dtype_is_float(operand->type.dtype)) {
        IG_INVALID(op, "'scales' must be float32, not %s", ingot_dtype_name(operand->type.dtype));
        return;
    }
    int count;
    const ig_number *scales = ig_onnx_numbers(op, operand, "scales", &count);
    if (!check_count(op, p, "scales", count)) return;
    for (int i = 0; i < count; i++) set_scale(op, p, p->axes[i], scales[i]);
}

/* One scale for all axes, so that the result fits inside the sizes or covers them. */
static void keep_aspect_ratio(ig_lowering *op, plan *p, bool cover)
{
    static const char WHAT[] = "with keep_aspect_ratio_policy, a resized axis";
    float scale = cover ? 0 : INFINITY, sizes[INGOT_MAX_RANK];
    for (int i = 0; i < p->axis_count; i++) {
        sizes[i] = (float)ig_onnx_fixed(op, op->inputs[0]->type.dims[p->axes[i]], WHAT);
        float own = (float)ig_onnx_fixed(op, p->dims[p->axes[i]], WHAT) / sizes[i];
        scale = cover ? fmaxf(scale, own) : fminf(scale, own);
    }
    for (int i = 0; i < p->axis_count; i++) {
        ig_scalar size = {.real = roundf(scale * sizes[i])};
        size = ig_scalar_apply(IG_CAST, INGOT_INT64, INGOT_FLOAT32, &size);
        p->dims[p->axes[i]] = ig_dim_const(op->b->dims, size.integer);
        p->resize.scales[p->axes[i]] = scale == 1 ? 0 : scale;
    }
}

static void use_sizes(ig_lowering *op, plan *p, ig_value *operand)
{
    static const char *const POLICIES[] = {"stretch", "not_larger", "not_smaller", NULL};
    ig_onnx_list sizes = ig_onnx_integers(op, "sizes", operand);
    if (!check_count(op, p, "sizes", sizes.count)) return;
    for (int i = 0; i < sizes.count; i++) {
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, sizes.items[i], "a size is negative", NULL,
                     NULL);
        p->dims[p->axes[i]] = sizes.items[i];
    }
    int policy = ig_onnx_choice(op, "keep_aspect_ratio_policy", POLICIES);
    if (policy) keep_aspect_ratio(op, p, policy == 2);
}

static plan start_plan(ig_lowering *op)
{
    /* The last is the first opsets' word for linear. */
    static const char *const MODES[] = {"nearest", "linear", "cubic", "bilinear", NULL};
    static const ig_resize_mode MEANINGS[] = {IG_RESIZE_NEAREST, IG_RESIZE_LINEAR, IG_RESIZE_CUBIC,
                                              IG_RESIZE_LINEAR};
    const ig_type *x = &op->inputs[0]->type;
    plan p = {.resize.mode = MEANINGS[ig_onnx_choice(op, "mode", MODES)]};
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
    return false;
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
    if (p.antialias || p.symmetric || p.crop) return ig_onnx_resample(op, op->inputs[0], &p);
    return resample(op->b, op->inputs[0], p, ~0U);
}

const ig_onnx_operator ig_onnx_resizing[] = {
    {"Resize", lower_resize, 1, 4, IG_TAKES_NUMBER, 0},
    {"Upsample", lower_upsample, 1, 2, IG_TAKES_NUMBER, 0},
    {0},
};
