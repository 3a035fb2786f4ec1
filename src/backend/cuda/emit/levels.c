#include "backend/cuda/emit/levels.h"

#include <math.h>

/* The constant that an instruction with this op takes second; or NaN. */
static double constant_of(const ig_program_writer *w, const ig_instr *instr, ig_scalar_op op)
{
    if (instr->op != op || instr->type != INGOT_FLOAT32) return NAN;
    const ig_instr *second = &w->program.instrs[instr->args[1]];
    return second->op == IG_CONST ? second->constant.real : NAN;
}

static bool is_zero_point(double value)
{
    return fabs(value) <= UINT8_MAX && value == floor(value);
}

bool ig_emit_lanes_quantized(const ig_program_writer *w, int at)
{
    const ig_instr *instrs = w->program.instrs, *cast = &instrs[at];
    if (!w->varies[at] || cast->op != IG_CAST || !ig_dtype_is_byte(cast->type)) return false;
    const ig_instr *level = &instrs[cast->args[0]];
    bool shifts = is_zero_point(constant_of(w, level, IG_ADD));
    const ig_instr *round = shifts ? &instrs[level->args[0]] : level;
    if (round->op != IG_ROUND || round->type != INGOT_FLOAT32) return false;
    const ig_instr *scaled = &instrs[round->args[0]];
    ig_code(w->e, "    const auto v%d = ", at);
    if (shifts)
        ig_code(w->e, "quantize_shifted<%s>(r%d, r%d);\n", ig_register_name(cast->type),
                round->args[0], level->args[1]);
    else if (cast->type == INGOT_UINT8 && isnormal(constant_of(w, scaled, IG_MUL)) &&
             constant_of(w, scaled, IG_MUL) > 0 &&
             constant_of(w, &instrs[scaled->args[0]], IG_MAX) == 0)
        ig_code(w->e, "quantize_rectified(r%d, r%d);\n", instrs[scaled->args[0]].args[0],
                scaled->args[1]);
    else
        ig_code(w->e, "quantize<%s>(r%d);\n", ig_register_name(cast->type), round->args[0]);
    return true;
}

bool ig_emit_lanes_larger(const ig_program_writer *w, int at)
{
    const ig_instr *instr = &w->program.instrs[at];
    if (instr->op != IG_MAX || !ig_dtype_is_byte(instr->type) || !w->is_packed[instr->args[0]] ||
        !w->is_packed[instr->args[1]])
        return false;
    ig_code(w->e, "    const auto v%d = larger_bytes(v%d, v%d);\n", at, instr->args[0],
            instr->args[1]);
    return true;
}

bool ig_emit_steps(const ig_program_writer *w, const ig_instr *instr)
{
    const ig_instr *instrs = w->program.instrs;
    bool shifts = is_zero_point(constant_of(w, instr, IG_SUB));
    const ig_instr *cast = shifts ? &instrs[instr->args[0]] : instr;
    if (cast->op != IG_CAST || cast->type != INGOT_FLOAT32 || !w->is_packed[cast->args[0]] ||
        !ig_dtype_is_byte(instrs[cast->args[0]].type))
        return false;
    ig_code(w->e, "steps_of(v%d, l, ", cast->args[0]);
    if (shifts) ig_emit_reg(w, instr->args[1]);
    ig_code(w->e, shifts ? ")" : "0)");
    return true;
}
