#include "passes/splice.h"

ig_reg *ig_no_loads(ig_rewriter *rw, const ig_node *node)
{
    ig_reg *loads = ig_scratch(rw, node->input_count, sizeof *loads);
    for (int i = 0; loads && i < node->input_count; i++) loads[i] = IG_NO_REG;
    return loads;
}

static ig_reg coord_through(ig_expr *e, const ig_instr *coord, const ig_shaped_view *through)
{
    ingot_dtype dtype = coord->type == INGOT_INT32 ? INGOT_INT32 : INGOT_INT64;
    ig_reg sum = ig_expr_dim(e, dtype, through->view.start[coord->axis]);
    for (int axis = 0; axis < through->type.rank; axis++) {
        if (through->view.source[axis] != coord->axis) continue;
        ig_reg step = ig_expr_dim(e, dtype, through->view.step[axis]);
        ig_reg moved = ig_expr_binary(e, IG_MUL, ig_expr_coord(e, dtype, axis), step);
        sum = ig_expr_binary(e, IG_ADD, moved, sum);
    }
    return ig_expr_cast(e, coord->type, sum);
}

ig_reg ig_splice(ig_rewriter *rw, ig_expr *e, const ig_node *node, ig_program program,
                 ig_splice_options options)
{
    ig_reg *regs = ig_scratch(rw, program.count, sizeof *regs);
    if (!regs) return 0;
    for (int i = 0; i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        ig_reg args[INGOT_MAX_RANK] = {0};
        for (int a = 0; a < instr->arg_count; a++) args[a] = regs[instr->args[a]];
        if (instr->op == IG_LOAD && options.loads && options.loads[instr->input] != IG_NO_REG) {
            regs[i] = options.loads[instr->input];
        } else if (instr->op == IG_LOAD) {
            ig_value *x = node->inputs[instr->input];
            regs[i] =
                ig_expr_load(e, options.through ? ig_apply_view(e->b, x, options.through) : x);
        } else if (instr->op == IG_FETCH) {
            regs[i] = ig_expr_fetch(e, node->inputs[instr->input], args);
        } else if (instr->op == IG_ACC && options.accumulator) {
            regs[i] = *options.accumulator;
        } else if (instr->op == IG_COORD && options.through) {
            regs[i] = coord_through(e, instr, options.through);
        } else {
            regs[i] = ig_expr_instr(e, instr, args);
        }
    }
    return regs[program.count - 1];
}

ig_formula ig_splice_whole(ig_rewriter *rw, ig_expr *e, const ig_node *node, ig_program program)
{
    if (!program.count) return (ig_formula){0};
    return (ig_formula){e, ig_splice(rw, e, node, program, (ig_splice_options){0})};
}
