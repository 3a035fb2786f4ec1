#include "import/rising.h"

#include <math.h>
#include <string.h>

enum { MAX_PEELED_NODES = 16 };

/* Appends the map's program, if it is sigmoids and positive scales of its only input. */
static bool append_steps(const ig_node *map, ig_rising *f)
{
    const ig_instr *instrs = map->epilogue.instrs;
    int latest = -1;
    for (int i = 0; i < map->epilogue.count; i++) {
        const ig_instr *instr = &instrs[i];
        if (instr->type != INGOT_FLOAT32) return false;
        if (instr->op == IG_CONST) continue;
        if (instr->op == IG_LOAD && latest < 0) {
            latest = i;
            continue;
        }
        bool scales = instr->op == IG_MUL || instr->op == IG_DIV;
        if ((!scales && instr->op != IG_SIGMOID) || f->count == IG_MAX_RISING_STEPS) return false;
        int own = instr->op == IG_MUL && instr->args[1] == latest;
        const ig_instr *other = &instrs[instr->args[scales ? !own : 0]];
        if (instr->args[own] != latest ||
            (scales &&
             (other->op != IG_CONST || !(other->constant.real > 0) || isinf(other->constant.real))))
            return false;
        f->steps[f->count].op = instr->op;
        f->steps[f->count++].constant = scales ? other->constant.real : 0;
        latest = i;
    }
    return latest == map->epilogue.count - 1;
}

/* What x is before the steps that this appends to `f`. */
static ig_value *peel(ig_builder *b, ig_value *x, ig_rising *f, int depth)
{
    const ig_node *node = x->node;
    if (!node || depth == MAX_PEELED_NODES) return x;
    if (node->op == IG_OP_VIEW || node->op == IG_OP_RESHAPE) {
        ig_value *inner = peel(b, node->inputs[0], f, depth + 1);
        if (inner == node->inputs[0]) return x;
        return node->op == IG_OP_VIEW
                   ? ig_view_of(b, inner, &node->view, x->type.rank, x->type.dims)
                   : ig_reshape(b, inner, x->type.rank, x->type.dims);
    }
    if (node->op != IG_OP_MAP || !append_steps(node, &(ig_rising){0})) return x;
    ig_rising longer = *f;
    ig_value *inner = peel(b, node->inputs[0], &longer, depth + 1);
    if (!append_steps(node, &longer)) return x;
    *f = longer;
    return inner;
}

ig_value *ig_peel_rising(ig_builder *b, ig_value *x, ig_rising *f)
{
    *f = (ig_rising){0};
    return peel(b, x, f, 0);
}

ig_reg ig_apply_rising(ig_expr *e, const ig_rising *f, ig_reg x)
{
    for (int i = 0; i < f->count; i++)
        x = f->steps[i].op == IG_SIGMOID ? ig_expr_unary(e, IG_SIGMOID, x)
                                         : ig_expr_with(e, f->steps[i].op, x, f->steps[i].constant);
    return x;
}

/* Floats in their order, from minus to plus infinity. */
static float float_at(int64_t position)
{
    uint32_t bits = position < 0 ? 0x80000000u | (uint32_t)-position : (uint32_t)position;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* By bisection. */
float ig_threshold_before(const ig_rising *f, float threshold)
{
    int64_t low = -0x7F800000, high = 0x7F800000;
    while (low < high) {
        int64_t middle = low + (high - low + 1) / 2;
        ig_scalar args[2] = {{.real = float_at(middle)}};
        for (int i = 0; i < f->count; i++) {
            args[1].real = f->steps[i].constant;
            args[0] = ig_scalar_apply(f->steps[i].op, INGOT_FLOAT32, INGOT_FLOAT32, args);
        }
        if (args[0].real > threshold)
            high = middle - 1;
        else
            low = middle;
    }
    return float_at(low);
}
