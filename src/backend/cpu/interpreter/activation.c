/* Recognises activations, however their factors and arguments are ordered. */
#include "backend/cpu/interpreter/program.h"

#include <math.h>

static bool is_constant(ig_program p, ig_reg reg, float *value)
{
    if (p.instrs[reg].op != IG_CONST || isnan(p.instrs[reg].constant.real)) return false;
    *value = (float)p.instrs[reg].constant.real;
    return true;
}

/* For a commutative op. If `*reg` is `x op constant`, it becomes x. */
static bool peel(ig_program p, ig_reg *reg, ig_scalar_op op, float *constant)
{
    const ig_instr *instr = &p.instrs[*reg];
    for (int side = 0; instr->op == op && side < 2; side++) {
        if (is_constant(p, instr->args[side], constant)) {
            *reg = instr->args[!side];
            return true;
        }
    }
    return false;
}

/* Takes a constant factor or divisor off `*reg`, and gives it; or gives 1. Only moderate ones are
 * taken, so that regrouping them overflows nothing. */
static float peel_factor(ig_program p, ig_reg *reg)
{
    const ig_instr *instr = &p.instrs[*reg];
    ig_reg rest = *reg;
    float factor = 0;
    if (instr->op == IG_DIV && is_constant(p, instr->args[1], &factor) && factor != 0) {
        rest = instr->args[0];
        factor = 1 / factor;
    } else if (!peel(p, &rest, IG_MUL, &factor)) {
        return 1;
    }
    if (fabsf(factor) < 0x1p-12f || fabsf(factor) > 0x1p12f) return 1;
    *reg = rest;
    return factor;
}

static bool peel_clamp(ig_program p, ig_reg *reg, ig_activation *f)
{
    f->low = -INFINITY;
    f->high = INFINITY;
    bool above = peel(p, reg, IG_MIN, &f->high), below = peel(p, reg, IG_MAX, &f->low);
    if (below && !above && peel(p, reg, IG_MIN, &f->high)) f->high = fmaxf(f->high, f->low);
    return above || below;
}

static bool match_leaky(ig_program p, const ig_instr *select, ig_reg *x, ig_activation *f)
{
    const ig_instr *test = &p.instrs[select->args[0]];
    if (test->op != IG_LESS && test->op != IG_LESS_EQUAL) return false;
    for (int side = 0; side < 2; side++) {
        ig_reg positive = select->args[2 - side], negative = select->args[1 + side];
        float zero = 1;
        *x = positive;
        if (test->args[side] == positive && is_constant(p, test->args[!side], &zero) && zero == 0 &&
            peel(p, &negative, IG_MUL, &f->slope) && negative == positive && isfinite(f->slope)) {
            f->kind = IG_FUSED_LEAKY;
            return true;
        }
    }
    return false;
}

/* Whether `gate` is gain * function(x * slope + shift) + lift. */
static bool match_gate(ig_program p, ig_reg gate, ig_reg x, float scale, ig_activation *f)
{
    *f = (ig_activation){.slope = 1, .gain = scale * peel_factor(p, &gate)};
    if (peel(p, &gate, IG_ADD, &f->lift)) f->lift *= f->gain;
    f->gain *= peel_factor(p, &gate);

    ig_scalar_op function = p.instrs[gate].op;
    if (function == IG_SIGMOID || function == IG_ERF) {
        f->kind = function == IG_ERF ? IG_FUSED_ERF_GATE : IG_FUSED_SIGMOID_GATE;
        gate = p.instrs[gate].args[0];
    } else if (peel_clamp(p, &gate, f)) {
        f->kind = IG_FUSED_CLAMP_GATE;
    } else {
        return false;
    }
    if (gate != x) peel(p, &gate, IG_ADD, &f->shift);
    if (gate != x) f->slope = peel_factor(p, &gate);
    return gate == x && isfinite(f->lift);
}

static bool match_gated(ig_program p, ig_reg reg, ig_reg *x, ig_activation *f)
{
    float scale = peel_factor(p, &reg);
    const ig_instr *product = &p.instrs[reg];
    for (int side = 0; product->op == IG_MUL && side < 2; side++) {
        *x = product->args[side];
        if (match_gate(p, product->args[!side], *x, scale, f)) return true;
        float factor = peel_factor(p, x);
        if (match_gate(p, product->args[!side], *x, scale * factor, f)) return true;
    }
    return false;
}

static bool match_dequantize(ig_program p, ig_reg reg, ig_reg *x, ig_activation *f)
{
    *f = (ig_activation){.kind = IG_FUSED_DEQUANTIZE, .slope = 1};
    if (p.instrs[reg].type != INGOT_FLOAT32) return false;
    peel(p, &reg, IG_MUL, &f->slope);
    if (p.instrs[reg].op == IG_SUB && is_constant(p, p.instrs[reg].args[1], &f->shift))
        reg = p.instrs[reg].args[0];
    *x = p.instrs[reg].args[0];
    return p.instrs[reg].op == IG_CAST &&
           (ig_dtype_is_byte(p.instrs[*x].type) || p.instrs[*x].type == INGOT_INT32);
}

static bool match_quantize(ig_program p, const ig_instr *cast, ig_reg *x, ig_activation *f)
{
    if (cast->op != IG_CAST || !ig_dtype_is_byte(cast->type) ||
        p.instrs[cast->args[0]].type != INGOT_FLOAT32)
        return false;
    *f = (ig_activation){.kind = IG_FUSED_QUANTIZE, .slope = 1};
    *x = cast->args[0];
    peel(p, x, IG_ADD, &f->shift);
    if (p.instrs[*x].op != IG_ROUND) return false;
    *x = p.instrs[*x].args[0];
    peel(p, x, IG_MUL, &f->slope);
    peel_clamp(p, x, f);
    /* Rounding keeps the order, so one clamp does for the program's and for the byte's. */
    float least = (float)ig_least_byte(cast->type) - f->shift, most = least + UINT8_MAX;
    f->high = fmaxf(least, fminf(rintf(f->high * f->slope), most));
    f->low = fminf(f->high, fmaxf(rintf(f->low * f->slope), least));
    return f->slope > 0 && isfinite(f->slope) && f->shift == rintf(f->shift) &&
           fabsf(f->shift) <= UINT8_MAX;
}

static bool match_truncate(ig_program p, const ig_instr *cast, ig_reg *x, ig_activation *f)
{
    if (cast->op != IG_CAST || p.instrs[cast->args[0]].type != INGOT_FLOAT32) return false;
    *x = cast->args[0];
    *f = (ig_activation){.kind = IG_FUSED_TRUNCATE, .low = -0x1p31f, .high = 0x1p31f};
    if (!ig_dtype_is_byte(cast->type)) return cast->type == INGOT_INT32;
    f->low = (float)ig_least_byte(cast->type);
    f->high = f->low + UINT8_MAX;
    return true;
}

ig_activation ig_match_activation(ig_program program, ig_reg reg, ig_reg *x)
{
    const ig_instr *instr = &program.instrs[reg];
    ig_activation f;
    if (match_dequantize(program, reg, x, &f) || match_quantize(program, instr, x, &f) ||
        match_truncate(program, instr, x, &f))
        return f;
    f = (ig_activation){.kind = IG_FUSED_CLAMP};
    *x = reg;
    bool matched =
        instr->type == INGOT_FLOAT32 &&
        (instr->op == IG_SELECT ? match_leaky(program, instr, x, &f)
                                : peel_clamp(program, x, &f) || match_gated(program, reg, x, &f));
    return matched ? f : (ig_activation){.kind = IG_UNFUSED};
}
