#include "passes/levels.h"

#include <math.h>

ig_value *ig_dequantize(ig_builder *b, ig_levels x, ingot_dtype dtype)
{
    ig_type type = x.levels->type;
    type.dtype = dtype;
    ig_expr e = {.b = b};
    ig_reg steps = ig_expr_cast(&e, INGOT_FLOAT32, ig_expr_load(&e, x.levels));
    if (x.zero_point) steps = ig_expr_with(&e, IG_SUB, steps, x.zero_point);
    return ig_map(&e, ig_expr_with(&e, IG_MUL, steps, x.scale), &type);
}

/* If `*instr` is `x op constant`, it becomes x. */
static double peel(const ig_instr *instrs, const ig_instr **instr, ig_scalar_op op,
                   double otherwise)
{
    if ((*instr)->op != op || instrs[(*instr)->args[1]].op != IG_CONST) return otherwise;
    double constant = instrs[(*instr)->args[1]].constant.real;
    *instr = &instrs[(*instr)->args[0]];
    return constant;
}

/* The bytes, if the instruction is their conversion to FP32, here or in a map of its own. */
static ig_value *converted_bytes(const ig_node *map, const ig_instr *instr)
{
    if (instr->op == IG_LOAD) {
        map = ig_made_by(map->inputs[instr->input], IG_OP_MAP);
        if (!map) return NULL;
        instr = &map->epilogue.instrs[map->epilogue.count - 1];
    }
    if (instr->op != IG_CAST) return NULL;
    const ig_instr *load = &map->epilogue.instrs[instr->args[0]];
    return load->op == IG_LOAD && ig_dtype_is_byte(load->type) ? map->inputs[load->input] : NULL;
}

bool ig_match_levels(const ig_value *value, ig_levels *out)
{
    const ig_node *map = ig_made_by(value, IG_OP_MAP);
    if (!map || ig_register_type(value->type.dtype) != INGOT_FLOAT32) return false;
    const ig_instr *instrs = map->epilogue.instrs, *instr = &instrs[map->epilogue.count - 1];
    double scale = peel(instrs, &instr, IG_MUL, 1), zero_point = peel(instrs, &instr, IG_SUB, 0);
    ig_value *levels = converted_bytes(map, instr);
    if (!levels || !isfinite(scale) || scale <= 0) return false;
    double above_least = zero_point - ig_least_byte(levels->type.dtype);
    if (above_least != floor(above_least) || above_least < 0 || above_least > UINT8_MAX)
        return false;
    *out = (ig_levels){levels, (float)scale, (int)zero_point};
    return true;
}

bool ig_only_picks(const ig_node *node)
{
    return node->op == IG_OP_VIEW || node->op == IG_OP_RESHAPE || node->op == IG_OP_CONCAT ||
           (node->op == IG_OP_POOL && node->pool.kind == IG_POOL_MAX) ||
           (node->op == IG_OP_RESIZE && node->resize.mode == IG_RESIZE_NEAREST);
}
