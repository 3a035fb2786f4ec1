#include "import/onnx/resampling.h"

#include "import/onnx/entries.h"
#include "import/onnx/fetching.h"

#include <math.h>

enum { MAX_UNROLLED_TAPS = 4 };

/* One resampled axis. */
typedef struct {
    const ig_resize_plan *plan;
    int entry; /* in the plan's axes */
    int axis;
    ig_dim from, to;
} stretch;

static ig_reg size_less(ig_expr *e, ig_dim size, int less)
{
    return ig_expr_with(e, IG_SUB, ig_expr_dim(e, INGOT_FLOAT32, size), less);
}

static bool is_computed(const stretch *s)
{
    return s->plan->computed >> s->axis & 1;
}

/* Whether the scale is given, and may differ from the ratio of the sizes. */
static bool has_scale(const stretch *s)
{
    return is_computed(s) || s->plan->resize.scales[s->axis] != 0;
}

static ig_reg scale_of(ig_expr *e, const stretch *s)
{
    if (is_computed(s))
        return ig_expr_fetch(e, s->plan->scales,
                             (ig_reg[]){ig_expr_integer(e, INGOT_INT32, s->entry)});
    float scale = s->plan->resize.scales[s->axis];
    if (scale != 0) return ig_expr_real(e, INGOT_FLOAT32, scale);
    ig_reg to = size_less(e, s->to, 0);
    return ig_expr_binary(e, IG_DIV, to, size_less(e, s->from, 0));
}

static ig_reg unless_single(ig_expr *e, const stretch *s, ig_reg place, ig_reg single)
{
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, size_less(e, s->to, 0), 2), single, place);
}

static ig_reg cropped_place(ig_expr *e, const stretch *s, ig_reg point)
{
    ig_reg ends[2], last = size_less(e, s->from, 1);
    for (int i = 0; i < 2; i++) {
        ig_reg entry = ig_expr_integer(e, INGOT_INT32, s->entry + i * s->plan->axis_count);
        ends[i] = ig_expr_cast(e, INGOT_FLOAT32, ig_expr_fetch(e, s->plan->crop, &entry));
    }
    ig_reg place = ig_expr_binary(e, IG_MUL, point, ig_expr_binary(e, IG_SUB, ends[1], ends[0]));
    place = ig_expr_binary(e, IG_MUL, place, last);
    place = ig_expr_binary(e, IG_DIV, place, size_less(e, s->to, 1));
    place = ig_expr_binary(e, IG_ADD, place, ig_expr_binary(e, IG_MUL, ends[0], last));
    ig_reg middle = ig_expr_with(e, IG_MUL, ig_expr_binary(e, IG_ADD, ends[0], ends[1]), 0.5);
    return unless_single(e, s, place, ig_expr_binary(e, IG_MUL, middle, last));
}

/* Where in the input the coordinate on the domain's axis `along` lies. */
static ig_reg source_place(ig_expr *e, const stretch *s, int along)
{
    ig_reg point = ig_expr_coord(e, INGOT_FLOAT32, along);
    if (s->plan->crop) return cropped_place(e, s, point);
    ig_resize_mapping mapping = s->plan->resize.mapping;
    ig_reg scale = scale_of(e, s), zero = ig_expr_real(e, INGOT_FLOAT32, 0);
    if (mapping == IG_ASYMMETRIC) return ig_expr_binary(e, IG_DIV, point, scale);
    if (mapping == IG_ALIGN_CORNERS) {
        point = ig_expr_binary(e, IG_MUL, point, size_less(e, s->from, 1));
        return unless_single(e, s, ig_expr_binary(e, IG_DIV, point, size_less(e, s->to, 1)), zero);
    }
    ig_reg place = ig_expr_binary(e, IG_DIV, ig_expr_with(e, IG_ADD, point, 0.5), scale);
    if (mapping == IG_TF_HALF_PIXEL_FOR_NN)
        return ig_expr_select(e, ig_expr_with(e, IG_EQUAL, scale, 1), point, place);
    if (s->plan->symmetric && has_scale(s)) {
        ig_reg covered = ig_expr_binary(e, IG_DIV, size_less(e, s->to, 0), scale);
        ig_reg margin = ig_expr_binary(e, IG_SUB, size_less(e, s->from, 0), covered);
        place = ig_expr_binary(e, IG_ADD, place, ig_expr_with(e, IG_MUL, margin, 0.5));
    }
    place = ig_expr_with(e, IG_SUB, place, 0.5);
    return mapping == IG_PYTORCH_HALF_PIXEL ? unless_single(e, s, place, zero) : place;
}

static ig_reg is_inside(ig_expr *e, const stretch *s, ig_reg place)
{
    ig_reg first = ig_expr_real(e, INGOT_FLOAT32, 0);
    return ig_onnx_within(e, place, first, size_less(e, s->from, 1));
}

static ig_reg fetch_point(ig_expr *e, ig_value *x, int axis, ig_reg point)
{
    ig_reg at[INGOT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++)
        at[i] = i == axis ? ig_expr_cast(e, INGOT_INT64, point) : ig_expr_coord(e, INGOT_INT64, i);
    return ig_expr_fetch(e, x, at);
}

static ig_value *pick_nearest(ig_builder *b, ig_value *x, const stretch *s)
{
    static const double SHIFTS[] = {[IG_HALF_DOWN] = -0.5, [IG_HALF_UP] = 0.5, [IG_ROUND_UP] = 0};
    ig_resize_rounding rounding = s->plan->resize.rounding;
    bool down = rounding == IG_HALF_UP || rounding == IG_ROUND_DOWN;
    ig_expr e = {.b = b};
    ig_reg place = ig_expr_with(&e, IG_ADD, source_place(&e, s, s->axis), SHIFTS[rounding]);
    ig_type type = x->type;
    type.dims[s->axis] = s->to;
    ig_reg point = ig_expr_unary(&e, down ? IG_FLOOR : IG_CEIL, place);
    if (s->plan->ceil_where_shrinking)
        point = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, scale_of(&e, s), 1),
                               ig_expr_unary(&e, IG_CEIL, place), point);
    return ig_map(&e, fetch_point(&e, x, s->axis, point), &type);
}

/* How many points on each side of a place can have weight. Antialiasing widens the filter. */
static ig_dim reach_of(ig_dims *pool, const stretch *s)
{
    int support = s->plan->resize.mode == IG_RESIZE_CUBIC ? 2 : 1;
    float scale = s->plan->resize.scales[s->axis];
    if (!s->plan->antialias || scale >= 1) return ig_dim_const(pool, support);
    if (scale != 0)
        return ig_dim_const(pool, (int64_t)fmin(ceil(support / (double)scale), IG_SYMBOL_MAX));
    /* In halves: a computed scale may have been rounded up to the result's size. */
    ig_dim to = ig_dim_max(pool, ig_dim_affine(pool, s->to, 2, -is_computed(s)), IG_ONE);
    ig_dim reach = ig_dim_add(pool, ig_dim_affine(pool, s->from, INT64_C(2) * support, -1), to);
    return ig_dim_max(pool, ig_dim_div(pool, reach, to), ig_dim_const(pool, support));
}

/* The point of the input that a tap reads, among those in reach. */
static ig_reg tap_point(ig_expr *e, ig_reg place, ig_dim reach, ig_reg tap)
{
    ig_reg first = ig_expr_unary(e, IG_FLOOR, place);
    first = ig_expr_binary(e, IG_SUB, first, size_less(e, reach, 1));
    return ig_expr_binary(e, IG_ADD, first, tap);
}

/* [the result's points, taps], each row with a sum of 1. */
static ig_value *tap_weights(ig_builder *b, const stretch *s, ig_dim reach)
{
    const ig_resize *resize = &s->plan->resize;
    ig_expr e = {.b = b};
    ig_reg place = source_place(&e, s, 0), weight;
    ig_reg point = tap_point(&e, place, reach, ig_expr_coord(&e, INGOT_FLOAT32, 1));
    ig_reg distance = ig_expr_unary(&e, IG_ABS, ig_expr_binary(&e, IG_SUB, point, place));
    if (s->plan->antialias)
        distance =
            ig_expr_binary(&e, IG_MUL, distance, ig_expr_with(&e, IG_MIN, scale_of(&e, s), 1));
    if (resize->mode == IG_RESIZE_CUBIC) {
        ig_reg near = ig_onnx_cubic_near(&e, distance, resize->cubic_a);
        ig_reg far = ig_onnx_cubic_far(&e, ig_expr_with(&e, IG_MIN, distance, 2), resize->cubic_a);
        weight = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, distance, 1), near, far);
    } else {
        weight = ig_expr_unary(&e, IG_NEG, ig_expr_with(&e, IG_MIN, distance, 1));
        weight = ig_expr_with(&e, IG_ADD, weight, 1);
    }
    ig_reg zero = ig_expr_real(&e, INGOT_FLOAT32, 0);
    if (resize->exclude_outside) weight = ig_expr_select(&e, is_inside(&e, s, point), weight, zero);
    ig_type type = {INGOT_FLOAT32, 2, {s->to, ig_dim_affine(b->dims, reach, 2, 0)}};
    ig_value *weights = ig_map(&e, weight, &type);
    return ig_binary(b, IG_DIV, weights, ig_reduce_axes(b, IG_REDUCE_SUM, weights, 2, true));
}

/* A tap of no weight adds nothing, not even the NaN of another picture or channel. */
static ig_reg weighted(ig_expr *e, ig_value *x, const stretch *s, ig_dim reach, ig_reg tap,
                       ig_reg weight)
{
    ig_reg point = tap_point(e, source_place(e, s, s->axis), reach, tap);
    weight = ig_expr_cast(e, x->type.dtype, weight);
    ig_reg term = ig_expr_binary(e, IG_MUL, fetch_point(e, x, s->axis, point), weight);
    return ig_expr_select(e, ig_expr_with(e, IG_EQUAL, weight, 0), weight, term);
}

static ig_value *filter(ig_lowering *op, ig_value *x, const stretch *s)
{
    int rank = x->type.rank;
    ig_dim reach = reach_of(op->b->dims, s);
    ig_value *weights = tap_weights(op->b, s, reach);
    ig_type domain = x->type;
    domain.dtype = ig_register_type(domain.dtype);
    domain.dims[s->axis] = s->to;
    ig_expr e = {.b = op->b};
    int64_t taps = ig_dim_const_or(op->b->dims, weights->type.dims[1], INT64_MAX);
    if (taps <= MAX_UNROLLED_TAPS) {
        ig_reg sum = 0;
        for (int tap = 0; tap < taps; tap++) {
            ig_reg weight = ig_onnx_load_entry(&e, weights, 1, tap, (int[]){s->axis, -1}, &domain);
            ig_reg term = weighted(&e, x, s, reach, ig_expr_real(&e, INGOT_FLOAT32, tap), weight);
            sum = tap ? ig_expr_binary(&e, IG_ADD, sum, term) : term;
        }
        return ig_map(&e, sum, &domain);
    }
    if (!ig_onnx_check_result_rank(op, rank + 1)) return x;
    domain.dims[domain.rank++] = weights->type.dims[1];
    ig_reg weight = ig_onnx_load_along(&e, weights, (int[]){s->axis, rank}, &domain);
    ig_reg term = weighted(&e, x, s, reach, ig_expr_coord(&e, INGOT_FLOAT32, rank), weight);
    return ig_onnx_fold_last(&e, IG_REDUCE_SUM, term, &domain, 1);
}

static bool crop_entry_is(ig_lowering *op, const ig_resize_plan *p, int entry, double value)
{
    ig_number number = ig_onnx_entry_at(op, p->crop, entry);
    return number.kind == IG_NUMBER_CONSTANT && number.constant.real == value;
}

static bool changes(ig_lowering *op, const stretch *s)
{
    const ig_resize_plan *p = s->plan;
    if (s->from != s->to || has_scale(s)) return true;
    return p->crop && !(crop_entry_is(op, p, s->entry, 0) &&
                        crop_entry_is(op, p, s->entry + p->axis_count, 1));
}

ig_value *ig_onnx_resample(ig_lowering *op, ig_value *x, const ig_resize_plan *p)
{
    ig_type type = x->type;
    bool nearest = p->resize.mode == IG_RESIZE_NEAREST;
    bool widened = !nearest && !ig_dtype_is_float(type.dtype);
    if (widened) x = ig_cast(op->b, x, INGOT_FLOAT32);
    for (int axis = 0; axis < type.rank; axis++) type.dims[axis] = p->dims[axis];
    if (!ig_onnx_check_fetchable(op, x, &type)) return x;
    ig_expr e = {.b = op->b};
    ig_reg inside = ig_expr_integer(&e, INGOT_BOOL, 1);
    for (int i = 0; i < p->axis_count; i++) {
        int axis = p->axes[i];
        stretch s = {p, i, axis, x->type.dims[axis], p->dims[axis]};
        if (!changes(op, &s)) continue;
        x = nearest ? pick_nearest(op->b, x, &s) : filter(op, x, &s);
        if (p->crop)
            inside =
                ig_expr_binary(&e, IG_AND, inside, is_inside(&e, &s, source_place(&e, &s, axis)));
    }
    ig_reg outside = ig_expr_real(&e, type.dtype, p->outside);
    ig_reg result = ig_expr_load(&e, x);
    /* As picture libraries do, and as ONNX Runtime does only here. */
    if (widened && p->antialias) result = ig_expr_unary(&e, IG_ROUND, result);
    result = ig_expr_cast(&e, type.dtype, result);
    return ig_map(&e, ig_expr_select(&e, inside, result, outside), &type);
}
