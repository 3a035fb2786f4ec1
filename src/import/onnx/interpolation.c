#include "import/onnx/interpolation.h"

#include "import/onnx/fetching.h"

static ig_reg subtract_from(ig_expr *e, double constant, ig_reg x)
{
    return ig_expr_binary(e, IG_SUB, ig_expr_real(e, ig_expr_type(e, x), constant), x);
}

ig_sample_taps ig_onnx_taps_around(ig_expr *e, ig_reg place, ig_resize_mode mode)
{
    if (mode == IG_RESIZE_NEAREST)
        return (ig_sample_taps){.count = 1, .points = {ig_expr_unary(e, IG_ROUND, place)}};
    ig_reg below = ig_expr_unary(e, IG_FLOOR, place);
    ig_reg past = ig_expr_binary(e, IG_SUB, place, below), rest = subtract_from(e, 1, past);
    if (mode == IG_RESIZE_LINEAR)
        return (ig_sample_taps){2, {below, ig_expr_with(e, IG_ADD, below, 1)}, {rest, past}};
    const double a = -0.75;
    ig_sample_taps t = {.count = 4};
    for (int i = 0; i < 4; i++) t.points[i] = ig_expr_with(e, IG_ADD, below, i - 1);
    t.weights[0] = ig_onnx_cubic_far(e, ig_expr_with(e, IG_ADD, past, 1), a);
    t.weights[1] = ig_onnx_cubic_near(e, past, a);
    t.weights[2] = ig_onnx_cubic_near(e, rest, a);
    t.weights[3] = ig_onnx_cubic_far(e, ig_expr_with(e, IG_ADD, rest, 1), a);
    return t;
}

static ig_reg last_point(ig_sample *s, ingot_dtype real, int axis)
{
    return ig_expr_dim(&s->e, real, ig_dim_affine(s->e.b->dims, s->x->type.dims[axis], 1, -1));
}

/* A fetch clamps, which repeats the border. */
ig_reg ig_onnx_blend(ig_sample *s, int axis)
{
    ig_expr *e = &s->e;
    if (axis == s->x->type.rank) return ig_expr_fetch(e, s->x, s->at);
    const ig_sample_taps *t = &s->axes[axis];
    ig_reg total = 0;
    for (int i = 0; i < t->count && ig_builder_ok(e->b); i++) {
        s->at[axis] = ig_expr_cast(e, INGOT_INT32, t->points[i]);
        ig_reg term = ig_onnx_blend(s, axis + 1);
        if (t->count > 1)
            term = ig_expr_binary(e, IG_MUL, term,
                                  ig_expr_cast(e, ig_expr_type(e, term), t->weights[i]));
        if (s->padding == IG_OUTSIDE_ZEROS) {
            ingot_dtype real = ig_expr_type(e, t->points[i]);
            ig_reg first = ig_expr_real(e, real, 0), last = last_point(s, real, axis);
            term = ig_onnx_or_zero(e, ig_onnx_within(e, t->points[i], first, last), term);
        }
        total = i ? ig_expr_binary(e, s->combine, total, term) : term;
    }
    return total;
}
