/* Spells out the composites that the target has no kernel for, so that they fuse as any map does.
 */
#include "passes/decompose.h"

#include "graph/building.h"
#include "passes/indexing.h"
#include "passes/pass_list.h"

/* index mod period, from 0 up. */
static ig_reg wrapped(ig_expr *e, ig_reg index, ig_reg period)
{
    ig_reg lifted = ig_expr_binary(e, IG_ADD, ig_expr_binary(e, IG_REM, index, period), period);
    return ig_expr_binary(e, IG_REM, lifted, period);
}

static ig_value *decompose_pad(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0];
    const ig_type *type = &node->outputs[0]->type;
    const ig_pad *pad = &node->pad;
    ig_expr e = {.b = b};
    ig_reg at[INGOT_MAX_RANK] = {0}, inside = ig_true(&e);
    ig_index_point(&e, type, at);
    for (int axis = 0; axis < type->rank; axis++) {
        ig_dim size = x->type.dims[axis];
        if (pad->before[axis] == IG_ZERO && type->dims[axis] == size) continue;
        at[axis] = ig_expr_binary(&e, IG_SUB, at[axis], ig_index_of(&e, pad->before[axis]));
        if (pad->mode == IG_PAD_CONSTANT) inside = ig_index_inside(&e, inside, at[axis], size);
        if (pad->mode == IG_PAD_WRAP) at[axis] = wrapped(&e, at[axis], ig_index_of(&e, size));
        if (pad->mode != IG_PAD_REFLECT) continue;
        ig_reg period = ig_index_of(&e, ig_dim_affine(b->dims, size, 2, -2));
        ig_reg turn = wrapped(&e, at[axis], period);
        at[axis] = ig_expr_binary(&e, IG_MIN, turn, ig_expr_binary(&e, IG_SUB, period, turn));
    }
    ig_reg fill = ig_dtype_is_float(type->dtype)
                      ? ig_expr_real(&e, type->dtype, pad->fill.real)
                      : ig_expr_integer(&e, type->dtype, pad->fill.integer);
    return ig_map(&e, ig_expr_select(&e, inside, ig_expr_fetch(&e, x, at), fill), type);
}

/* Kept wide: FP16 would overflow on the squares, and lose the small terms. */
static ig_type wide_type(const ig_value *x)
{
    ig_type type = x->type;
    type.dtype = ig_register_type(type.dtype);
    return type;
}

/* A reduction of x's own shape, read back at each of x's points. */
static ig_reg spread(ig_expr *e, ig_value *reduced, const ig_value *x)
{
    return ig_expr_load(e, ig_broadcast(e->b, reduced, x->type.rank, x->type.dims));
}

static ig_reg centred(ig_expr *e, ig_value *x, ig_value *centre)
{
    return ig_expr_binary(e, IG_SUB, ig_expr_load(e, x), spread(e, centre, x));
}

static ig_value *decompose_softmax(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0];
    ig_type wide = wide_type(x);
    ig_value *largest = ig_reduce_axes(b, IG_REDUCE_MAX, x, node->normalize.axes, true);
    ig_expr term = {.b = b}, e = {.b = b};
    ig_value *terms =
        ig_map(&term, ig_expr_unary(&term, IG_EXP, centred(&term, x, largest)), &wide);
    ig_value *sum = ig_reduce_axes(b, IG_REDUCE_SUM, terms, node->normalize.axes, true);
    /* Computing the terms again costs less than storing them. */
    ig_reg again = ig_expr_unary(&e, IG_EXP, centred(&e, x, largest));
    return ig_map(&e, ig_expr_binary(&e, IG_DIV, again, spread(&e, sum, x)),
                  &node->outputs[0]->type);
}

static ig_reg mean_of(ig_expr *e, ig_value *sum, const ig_value *x, unsigned axes)
{
    ig_dim count = IG_ONE;
    for (int axis = 0; axis < x->type.rank; axis++)
        if (axes >> axis & 1) count = ig_dim_mul(e->b->dims, count, x->type.dims[axis]);
    return ig_expr_binary(e, IG_DIV, ig_expr_load(e, sum), ig_expr_dim(e, sum->type.dtype, count));
}

static ig_value *decompose_norm(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0];
    unsigned axes = node->normalize.axes;
    ig_type wide = wide_type(x);
    ig_expr average = {.b = b}, square = {.b = b}, inverse = {.b = b}, e = {.b = b};
    ig_value *sum = ig_reduce_axes(b, IG_REDUCE_SUM, x, axes, true);
    ig_value *mean = ig_map(&average, mean_of(&average, sum, x, axes), &sum->type);

    ig_reg distance = centred(&square, x, mean);
    ig_value *squares = ig_map(&square, ig_expr_binary(&square, IG_MUL, distance, distance), &wide);
    ig_reg variance =
        mean_of(&inverse, ig_reduce_axes(b, IG_REDUCE_SUM, squares, axes, true), x, axes);
    ig_reg deviation = ig_expr_unary(
        &inverse, IG_SQRT, ig_expr_with(&inverse, IG_ADD, variance, node->normalize.epsilon));
    ig_reg one = ig_expr_real(&inverse, wide.dtype, 1);
    ig_value *scale =
        ig_map(&inverse, ig_expr_binary(&inverse, IG_DIV, one, deviation), &sum->type);
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, centred(&e, x, mean), spread(&e, scale, x)),
                  &node->outputs[0]->type);
}

static ig_value *decompose(ig_rewriter *rw, const ig_node *node)
{
    static ig_value *(*const spellings[IG_OP_COUNT])(ig_builder *, const ig_node *) = {
        [IG_OP_PAD] = decompose_pad,
        [IG_OP_SOFTMAX] = decompose_softmax,
        [IG_OP_NORM] = decompose_norm,
        [IG_OP_POOL] = ig_decompose_pool,
        [IG_OP_RESIZE] = ig_decompose_resize};
    const ig_target *target = &rw->options->target;
    bool global = node->op == IG_OP_POOL && ig_is_global_pool(rw->b.dims, node);
    if (!spellings[node->op]) return NULL;
    if (global || !target->runs_whole || !target->runs_whole(node))
        return spellings[node->op](&rw->b, node);
    if (!target->fuses_after_normalize || !ig_is_normalize(node)) return NULL;
    return ig_emit_accumulated(&rw->b, node, &node->outputs[0]->type, (ig_formula){0});
}

const ig_pass ig_pass_decompose = {"decompose", .rule = decompose};
