#include "backend/cpu/interpreter/program.h"

ig_operation ig_make_operation(const ig_isa *isa, ig_scalar_op op, ingot_dtype type,
                               ingot_dtype arg_type, int arg_count)
{
    ig_operation operation = {.op = op, .type = type, .arg_type = arg_type, .arg_count = arg_count};
    bool is_bitwise = op == IG_SELECT || op == IG_AND || op == IG_OR || op == IG_XOR;
    if (arg_type == INGOT_FLOAT32 || (is_bitwise && ig_held_type(type) == INGOT_INT32))
        operation.run = isa->floats[op];
    if (!operation.run) operation.run = ig_plain_operation(&operation);
    return operation;
}

static bool is_fixed(const ig_instr *instr)
{
    return instr->op == IG_CONST || instr->op == IG_DIM;
}

/* If `*index` is a coordinate plus what is fixed, gives the axis, and becomes that addend. */
static int peel_coordinate(ig_program program, ig_reg *index)
{
    const ig_instr *sum = &program.instrs[*index];
    for (int side = 0; sum->op == IG_ADD && side < 2; side++) {
        const ig_instr *coordinate = &program.instrs[sum->args[side]];
        if (coordinate->op != IG_COORD || !is_fixed(&program.instrs[sum->args[!side]])) continue;
        *index = sum->args[!side];
        return coordinate->axis;
    }
    return -1;
}

static void lower_indices(ig_program program, ig_cpu_instr *fetch)
{
    int kept = 0;
    for (int a = 0; a < fetch->instr.arg_count; a++) {
        ig_reg index = fetch->instr.args[a];
        if (program.instrs[index].op == IG_COORD) {
            fetch->indices[a] = (ig_index_form){(int8_t)program.instrs[index].axis, -1};
            continue;
        }
        fetch->indices[a] = (ig_index_form){(int8_t)peel_coordinate(program, &index), (int8_t)kept};
        fetch->instr.args[kept++] = index;
    }
    fetch->instr.arg_count = (uint8_t)kept;
}

static ig_cpu_instr lower_instr(const ig_isa *isa, ig_program program, ig_reg reg)
{
    ig_cpu_instr lowered = {.instr = program.instrs[reg]};
    ig_instr *instr = &lowered.instr;
    if (instr->op == IG_FETCH) lower_indices(program, &lowered);
    if (instr->op < IG_CAST) return lowered;

    const ig_instr *last = &program.instrs[instr->args[instr->arg_count - 1]];
    if (instr->op == IG_POW && last->op == IG_CONST && last->constant.real == 2) {
        instr->op = IG_MUL;
        instr->args[1] = instr->args[0];
    }
    lowered.operation =
        ig_make_operation(isa, instr->op, instr->type, last->type, instr->arg_count);

    ig_reg x = 0;
    ig_activation activation = ig_match_activation(program, reg, &x);
    if (activation.kind != IG_UNFUSED) {
        instr->args[0] = x;
        instr->arg_count = lowered.operation.arg_count = 1;
        lowered.operation.activation = activation;
        lowered.operation.run = isa->fused[activation.kind];
    }
    return lowered;
}

/* `last_use` becomes 0 for an instruction that the result does not need. */
static void find_last_uses(const ig_cpu_program *program, int *last_use)
{
    for (int i = 0; i < program->count; i++) last_use[i] = 0;
    last_use[program->count - 1] = program->count;
    for (int i = program->count - 1; i >= 0; i--) {
        const ig_instr *instr = &program->instrs[i].instr;
        for (int a = 0; last_use[i] && a < instr->arg_count; a++)
            if (!last_use[instr->args[a]]) last_use[instr->args[a]] = i;
    }
}

static void drop_unused(ig_cpu_program *program, int *table)
{
    find_last_uses(program, table);
    int kept = 0;
    for (int i = 0; i < program->count; i++) {
        if (!table[i]) continue;
        ig_cpu_instr moved = program->instrs[i];
        for (int a = 0; a < moved.instr.arg_count; a++)
            moved.instr.args[a] = (ig_reg)table[moved.instr.args[a]];
        table[i] = kept;
        program->instrs[kept++] = moved;
    }
    program->count = kept;
}

static void assign_slots(ig_cpu_program *program, int *last_use, int *free_slots)
{
    find_last_uses(program, last_use);
    int free_count = 0;
    for (int i = 0; i < program->count; i++) {
        ig_cpu_instr *lowered = &program->instrs[i];
        lowered->slot = free_count ? free_slots[--free_count] : program->slots++;
        for (int a = 0; a < lowered->instr.arg_count; a++) {
            ig_reg arg = lowered->instr.args[a];
            if (last_use[arg] != i) continue;
            free_slots[free_count++] = program->instrs[arg].slot;
            last_use[arg] = 0;
        }
    }
}

bool ig_lower_program(const ig_isa *isa, ig_program program, ig_arena *arena, ig_cpu_program *out)
{
    *out = (ig_cpu_program){.isa = isa, .count = program.count};
    if (!program.count) return true;
    out->instrs = IG_ARENA_NEW(arena, ig_cpu_instr, program.count);
    int *tables = IG_ARENA_NEW(arena, int, 2 * (size_t)program.count);
    if (!out->instrs || !tables) return false;

    for (int i = 0; i < program.count; i++) out->instrs[i] = lower_instr(isa, program, (ig_reg)i);
    drop_unused(out, tables);
    assign_slots(out, tables, tables + program.count);
    for (int i = 0; i < program.count; i++) {
        const ig_instr *instr = &program.instrs[i];
        if (instr->op == IG_COORD) out->coord_axes |= 1u << instr->axis;
        if (instr->op == IG_FETCH) out->fetches = true;
    }
    return true;
}
