#include "passes/decompose.h"
#include "passes/indexing.h"

/* Past this many source elements for one result, the axes are resampled in turns. */
enum { MAX_FETCHES = 16, MAX_TAPS = 4 };

typedef struct {
    int axis, count;
    ig_reg indices[MAX_TAPS], weights[MAX_TAPS];
} axis_taps;

static ig_reg source_position(ig_expr *e, const ig_node *node, int axis)
{
    const ig_resize *resize = &node->resize;
    ig_reg from = ig_expr_dim(e, INGOT_FLOAT32, node->inputs[0]->type.dims[axis]);
    ig_reg to = ig_expr_dim(e, INGOT_FLOAT32, node->outputs[0]->type.dims[axis]);
    ig_reg scale = resize->scales[axis] != 0 ? ig_expr_real(e, INGOT_FLOAT32, resize->scales[axis])
                                             : ig_expr_binary(e, IG_DIV, to, from);
    ig_reg at = ig_expr_cast(e, INGOT_FLOAT32, ig_expr_coord(e, INGOT_INT32, axis));
    ig_reg centre = ig_expr_binary(e, IG_DIV, ig_expr_with(e, IG_ADD, at, 0.5), scale);
    ig_reg position;
    switch (resize->mapping) {
    case IG_ASYMMETRIC: return ig_expr_binary(e, IG_DIV, at, scale);
    case IG_TF_HALF_PIXEL_FOR_NN: return centre;
    case IG_HALF_PIXEL: return ig_expr_with(e, IG_SUB, centre, 0.5);
    case IG_PYTORCH_HALF_PIXEL: position = ig_expr_with(e, IG_SUB, centre, 0.5); break;
    default:
        position = ig_expr_binary(e, IG_DIV,
                                  ig_expr_binary(e, IG_MUL, at, ig_expr_with(e, IG_SUB, from, 1)),
                                  ig_expr_with(e, IG_SUB, to, 1));
    }
    return ig_expr_select(e, ig_expr_with(e, IG_LESS_EQUAL, to, 1),
                          ig_expr_real(e, INGOT_FLOAT32, 0), position);
}

static ig_reg nearest_index(ig_expr *e, ig_resize_rounding rounding, ig_reg position)
{
    ig_reg below = ig_expr_unary(e, IG_FLOOR, position),
           above = ig_expr_unary(e, IG_CEIL, position);
    ig_reg rounded = rounding == IG_ROUND_DOWN ? below : above;
    if (rounding == IG_HALF_DOWN || rounding == IG_HALF_UP) {
        ig_reg fraction = ig_expr_binary(e, IG_SUB, position, below);
        ig_reg down =
            ig_expr_with(e, rounding == IG_HALF_DOWN ? IG_LESS_EQUAL : IG_LESS, fraction, 0.5);
        rounded = ig_expr_select(e, down, below, above);
    }
    return ig_expr_cast(e, INGOT_INT32, rounded);
}

/* Keys' cubic kernel at a distance of up to 1 (near), or of 1 to 2. */
static ig_reg cubic_weight(ig_expr *e, double a, ig_reg distance, bool near)
{
    const double terms[2][4] = {{a, -5 * a, 8 * a, -4 * a}, {a + 2, -(a + 3), 0, 1}};
    ig_reg sum = ig_expr_real(e, INGOT_FLOAT32, terms[near][0]);
    for (int i = 1; i < 4; i++)
        sum = ig_expr_with(e, IG_ADD, ig_expr_binary(e, IG_MUL, sum, distance), terms[near][i]);
    return sum;
}

static void exclude_outside(ig_expr *e, axis_taps *taps, ig_dim size)
{
    ig_reg zero = ig_expr_real(e, INGOT_FLOAT32, 0), sum = zero;
    for (int t = 0; t < taps->count; t++) {
        ig_reg inside = ig_index_inside(e, ig_true(e), taps->indices[t], size);
        taps->weights[t] = ig_expr_select(e, inside, taps->weights[t], zero);
        sum = ig_expr_binary(e, IG_ADD, taps->weights[t], sum);
    }
    for (int t = 0; t < taps->count; t++)
        taps->weights[t] = ig_expr_binary(e, IG_DIV, taps->weights[t], sum);
}

static int tap_count(ig_resize_mode mode)
{
    return mode == IG_RESIZE_NEAREST ? 1 : mode == IG_RESIZE_LINEAR ? 2 : 4;
}

static axis_taps taps_along(ig_expr *e, const ig_node *node, int axis)
{
    const ig_resize *resize = &node->resize;
    axis_taps taps = {.axis = axis, .count = tap_count(resize->mode)};
    ig_reg position = source_position(e, node, axis);
    if (resize->mode == IG_RESIZE_NEAREST) {
        taps.indices[0] = nearest_index(e, resize->rounding, position);
        return taps;
    }
    ig_reg below = ig_expr_unary(e, IG_FLOOR, position),
           fraction = ig_expr_binary(e, IG_SUB, position, below);
    for (int t = 0; t < taps.count; t++) {
        int offset = t + 1 - taps.count / 2;
        taps.indices[t] = ig_expr_with(e, IG_ADD, ig_expr_cast(e, INGOT_INT32, below), offset);
        ig_reg distance = ig_expr_unary(e, IG_ABS, ig_expr_with(e, IG_SUB, fraction, offset));
        taps.weights[t] =
            resize->mode == IG_RESIZE_CUBIC
                ? cubic_weight(e, resize->cubic_a, distance, offset == 0 || offset == 1)
                : ig_expr_binary(e, IG_SUB, ig_expr_real(e, INGOT_FLOAT32, 1), distance);
    }
    if (resize->exclude_outside) exclude_outside(e, &taps, node->inputs[0]->type.dims[axis]);
    return taps;
}

/* Weighs along the first of `count` axes what the others give. */
static ig_reg sample(ig_expr *e, ig_value *x, ig_reg *at, const axis_taps *axes, int count,
                     ingot_dtype dtype)
{
    if (count == 0) return ig_expr_cast(e, dtype, ig_expr_fetch(e, x, at));
    ig_reg sum = 0;
    for (int t = 0; t < axes->count; t++) {
        at[axes->axis] = axes->indices[t];
        ig_reg term = sample(e, x, at, axes + 1, count - 1, dtype);
        if (axes->count > 1)
            term = ig_expr_binary(e, IG_MUL, term, ig_expr_cast(e, dtype, axes->weights[t]));
        sum = t ? ig_expr_binary(e, IG_ADD, sum, term) : term;
    }
    return sum;
}

/* The bytes of a picture are read as they are, where x is only those widened to FP32. */
static ig_value *before_widening(ig_builder *b, ig_value *x)
{
    const ig_node *view = ig_made_by(x, IG_OP_VIEW);
    const ig_node *map = ig_made_by(view ? view->inputs[0] : x, IG_OP_MAP);
    if (!map || x->type.dtype != INGOT_FLOAT32 || map->epilogue.count != 2 ||
        map->epilogue.instrs[0].op != IG_LOAD || map->epilogue.instrs[1].op != IG_CAST ||
        map->inputs[0]->type.dtype != INGOT_UINT8)
        return x;
    ig_value *bytes = map->inputs[0];
    return view ? ig_view_of(b, bytes, &view->view, x->type.rank, x->type.dims) : bytes;
}

ig_value *ig_decompose_resize(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->resize.axes ? before_widening(b, node->inputs[0]) : node->inputs[0];
    const ig_type *wanted = &node->outputs[0]->type;
    int taps = tap_count(node->resize.mode);
    ingot_dtype working =
        taps == 1 || wanted->dtype == INGOT_FLOAT64 ? wanted->dtype : INGOT_FLOAT32;
    for (unsigned left = node->resize.axes; left && ig_builder_ok(b);) {
        ig_expr e = {.b = b};
        ig_type type = x->type;
        axis_taps axes[INGOT_MAX_RANK];
        int count = 0;
        for (int fetches = taps; left && fetches <= MAX_FETCHES;
             fetches *= taps, left &= left - 1) {
            int axis = __builtin_ctz(left);
            axes[count++] = taps_along(&e, node, axis);
            type.dims[axis] = wanted->dims[axis];
        }
        type.dtype = left ? working : wanted->dtype;
        ig_reg at[INGOT_MAX_RANK] = {0};
        ig_index_point(&e, &type, at);
        x = ig_map(&e, ig_expr_cast(&e, type.dtype, sample(&e, x, at, axes, count, working)),
                   &type);
    }
    return x;
}
