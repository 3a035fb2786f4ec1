/* Folds constants, writes scalar ones into programs, and leaves reshapes only the merging of axes:
 * splitting one is a view, which is free at any strides and which fusion can see through. */
#include "base/limits.h"
#include "graph/evaluate.h"
#include "passes/pass_list.h"
#include "passes/splice.h"

/* Folding may not turn a small model into a large engine. */
enum { MAX_ELEMENTS_FROM_NOTHING = 1 << 20 };

static int64_t static_count(ig_dims *pool, const ig_type *type)
{
    return ig_dim_const_or(pool, ig_dim_product(pool, type->dims, type->rank), -1);
}

static bool reads_only_constants(const ig_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (!ig_const_behind(node->inputs[i])) return false;
    return true;
}

static ig_value *fold_if_constant(ig_builder *b, ig_value *value)
{
    const ig_node *node = value->node;
    if (!node || node->op == IG_OP_VIEW || !reads_only_constants(node)) return value;
    int64_t read = 0, count = static_count(b->dims, &value->type);
    for (int i = 0; i < node->input_count; i++)
        read += static_count(b->dims, &ig_const_behind(node->inputs[i])->outputs[0]->type);
    /* What is past the limit is left to the device. */
    double steps = ig_folding_steps(b->dims, node) + (double)read;
    bool cheap = count >= 0 && count <= read + MAX_ELEMENTS_FROM_NOTHING &&
                 ig_within_limit(INGOT_LIMIT_FOLDING_STEPS, steps);
    ig_value *folded = cheap ? ig_fold(b, value) : NULL;
    return folded ? folded : value;
}

static bool map_varies_along(const ig_node *map, int axis)
{
    for (int i = 0; i < map->epilogue.count; i++) {
        const ig_instr *instr = &map->epilogue.instrs[i];
        if (instr->op == IG_COORD && instr->axis == axis) return true;
        if (instr->op == IG_LOAD && !ig_is_uniform_along(map->inputs[instr->input], axis))
            return true;
    }
    return false;
}

static ig_reg *scalar_constants(ig_rewriter *rw, ig_expr *e, const ig_node *map)
{
    ig_reg *loads = ig_no_loads(rw, map);
    for (int i = 0; loads && i < map->input_count; i++) {
        const ig_node *constant = ig_const_behind(map->inputs[i]);
        if (!constant || static_count(rw->b.dims, &constant->outputs[0]->type) != 1) continue;
        ingot_dtype dtype = map->inputs[i]->type.dtype;
        const void *data = constant->constant.data;
        loads[i] = ig_dtype_is_float(dtype)
                       ? ig_expr_real(e, dtype, ig_get_real(data, dtype, 0))
                       : ig_expr_integer(e, dtype, ig_get_integer(data, dtype, 0));
    }
    return loads;
}

/* A map of constants is computed once along the axes where nothing varies, then broadcast. */
static ig_value *simplify_map(ig_rewriter *rw, const ig_node *map)
{
    const ig_type *type = &map->outputs[0]->type;
    ig_shaped_view needed = ig_whole_view(type);
    bool constant = reads_only_constants(map);
    for (int axis = 0; constant && axis < type->rank; axis++)
        if (!map_varies_along(map, axis) && type->dims[axis] != IG_ZERO)
            needed.type.dims[axis] = IG_ONE;
    ig_expr e = {.b = &rw->b};
    ig_splice_options options = {constant ? &needed : NULL, .loads = scalar_constants(rw, &e, map)};
    ig_value *result = ig_map(&e, ig_splice(rw, &e, map, map->epilogue, options), &needed.type);
    return ig_broadcast(&rw->b, fold_if_constant(&rw->b, result), type->rank, type->dims);
}

static ig_value *dims_as_map(ig_builder *b, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    int64_t count = static_count(b->dims, type);
    ig_expr e = {.b = b};
    ig_reg at = ig_expr_coord(&e, INGOT_INT32, 0), result = ig_expr_integer(&e, INGOT_INT64, 0);
    for (int64_t i = 0; i < count; i++)
        result = ig_expr_select(&e, ig_expr_with(&e, IG_EQUAL, at, (double)i),
                                ig_expr_dim(&e, INGOT_INT64, node->contents[i]), result);
    ig_type flat = {type->dtype, 1, {ig_dim_const(b->dims, count)}};
    ig_value *values = ig_map(&e, ig_expr_cast(&e, type->dtype, result), &flat);
    return ig_reshape(b, values, type->rank, type->dims);
}

static bool divides(ig_dims *pool, ig_dim divisor, ig_dim size)
{
    return divisor != IG_ZERO && ig_dim_mul(pool, ig_dim_div(pool, size, divisor), divisor) == size;
}

/* The view that cuts axes wherever `to` has a boundary, so that merging alone remains. */
static bool split_towards(ig_dims *pool, const ig_type *from, const ig_type *to,
                          ig_shaped_view *out)
{
    ig_shaped_view backwards = {0};
    int count = 0, i = from->rank, j = to->rank;
    ig_dim from_left = IG_ONE, to_left = IG_ONE, step = IG_ONE;
    for (;;) {
        for (; from_left == IG_ONE && i > 0; step = IG_ONE) from_left = from->dims[--i];
        while (to_left == IG_ONE && j > 0) to_left = to->dims[--j];
        if (from_left == IG_ONE || to_left == IG_ONE) break;
        ig_dim size = divides(pool, to_left, from_left) ? to_left : from_left;
        if (count == INGOT_MAX_RANK || !divides(pool, size, to_left)) return false;
        backwards.type.dims[count] = size;
        backwards.view.source[count] = i;
        backwards.view.step[count++] = step;
        step = ig_dim_mul(pool, step, size);
        from_left = ig_dim_div(pool, from_left, size);
        to_left = ig_dim_div(pool, to_left, size);
    }
    *out = (ig_shaped_view){.type.rank = count};
    for (int axis = 0; axis < count; axis++) {
        out->type.dims[axis] = backwards.type.dims[count - 1 - axis];
        out->view.source[axis] = backwards.view.source[count - 1 - axis];
        out->view.step[axis] = backwards.view.step[count - 1 - axis];
    }
    return from_left == to_left;
}

static ig_value *simplify_reshape(ig_builder *b, const ig_node *node)
{
    ig_value *x = node->inputs[0];
    const ig_type *type = &node->outputs[0]->type;
    ig_shaped_view split;
    if (!ig_const_behind(x) && split_towards(b->dims, &x->type, type, &split))
        x = ig_apply_view(b, x, &split);
    return fold_if_constant(b, ig_reshape(b, x, type->rank, type->dims));
}

static bool pads_nothing(const ig_node *pad)
{
    for (int axis = 0; axis < pad->inputs[0]->type.rank; axis++)
        if (pad->pad.before[axis] != IG_ZERO) return false;
    return ig_same_shape(&pad->inputs[0]->type, &pad->outputs[0]->type);
}

static bool resizes_nothing(const ig_node *node)
{
    for (int axis = 0; axis < node->inputs[0]->type.rank; axis++)
        if (node->resize.scales[axis] != 0) return false;
    bool stays = node->resize.mapping != IG_TF_HALF_PIXEL_FOR_NN;
    return stays && ig_same_shape(&node->inputs[0]->type, &node->outputs[0]->type);
}

static ig_value *simplify(ig_rewriter *rw, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    switch (node->op) {
    case IG_OP_INPUT:
    case IG_OP_FRAMES:
    case IG_OP_CONST: return NULL;
    case IG_OP_DIMS: return dims_as_map(&rw->b, node);
    case IG_OP_MAP: return simplify_map(rw, node);
    case IG_OP_RESHAPE: return simplify_reshape(&rw->b, node);
    case IG_OP_VIEW:
        return ig_view_of(&rw->b, node->inputs[0], &node->view, type->rank, type->dims);
    default:
        if (node->op == IG_OP_PAD && pads_nothing(node)) return node->inputs[0];
        if (node->op == IG_OP_RESIZE && resizes_nothing(node)) return node->inputs[0];
        return node->output_count > 1 ? NULL : fold_if_constant(&rw->b, ig_keep(rw, node, NULL));
    }
}

const ig_pass ig_pass_simplify = {"simplify", .rule = simplify};
