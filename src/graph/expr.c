#include "graph/expr.h"

#include "graph/building.h"

#include <stdlib.h>

ingot_dtype ig_expr_type(const ig_expr *e, ig_reg x)
{
    return x < e->count ? e->instrs[x].type : INGOT_FLOAT32;
}

static bool check_instr(ig_expr *e, const ig_instr *instr)
{
    if (!ig_builder_ok(e->b)) return false;
    for (int i = 0; i < instr->arg_count; i++) {
        if (instr->args[i] < e->count) continue;
        ig_builder_fail(e->b, INGOT_INTERNAL, "an argument belongs to another program");
        return false;
    }
    if (ig_instr_is_well_typed(instr, e->instrs)) return true;
    ig_text types = {0};
    for (int i = 0; i < instr->arg_count; i++)
        ig_text_printf(&types, "%s%s", i ? " and " : "",
                       ingot_dtype_name(ig_expr_type(e, instr->args[i])));
    ig_builder_fail(e->b, INGOT_INVALID_ARGUMENT, "'%s' is not defined for %s",
                    ig_scalar_op_name(instr->op),
                    instr->arg_count ? ig_text_string(&types) : ingot_dtype_name(instr->type));
    ig_text_free(&types);
    return false;
}

/* The instruction's register, which may be an earlier one's. */
static ig_reg share(ig_expr *e, const ig_instr *instr)
{
    if (!check_instr(e, instr)) return 0;
    for (int i = e->count; i-- > 0;)
        if (e->instrs[i].op == instr->op && ig_instr_equal(&e->instrs[i], instr)) return (ig_reg)i;
    if (e->count == IG_MAX_INSTRS)
        ig_builder_fail(e->b, INGOT_UNSUPPORTED,
                        "an elementwise formula needs more than %d instructions", IG_MAX_INSTRS);
    return IG_APPEND(e->b, e->instrs, e->count, *instr) ? (ig_reg)(e->count - 1) : 0;
}

static ig_reg literal(ig_expr *e, ingot_dtype dtype, ig_scalar value)
{
    return share(e,
                 &(ig_instr){.op = IG_CONST, .type = ig_register_type(dtype), .constant = value});
}

ig_reg ig_expr_real(ig_expr *e, ingot_dtype dtype, double value)
{
    return literal(e, dtype, ig_scalar_from_real(dtype, value));
}

ig_reg ig_expr_integer(ig_expr *e, ingot_dtype dtype, int64_t value)
{
    return literal(e, dtype, ig_scalar_from_integer(dtype, value));
}

ig_reg ig_expr_coord(ig_expr *e, ingot_dtype dtype, int axis)
{
    return share(e, &(ig_instr){.op = IG_COORD, .type = ig_register_type(dtype), .axis = axis});
}

ig_reg ig_expr_dim(ig_expr *e, ingot_dtype dtype, ig_dim dim)
{
    int64_t value;
    if (ig_dim_is_const(e->b->dims, dim, &value)) return ig_expr_integer(e, dtype, value);
    return share(e, &(ig_instr){.op = IG_DIM, .type = ig_register_type(dtype), .dim = dim});
}

ig_reg ig_expr_acc(ig_expr *e, ingot_dtype dtype)
{
    return share(e, &(ig_instr){.op = IG_ACC, .type = ig_register_type(dtype)});
}

static ig_reg read_input(ig_expr *e, ig_instr instr, ig_value *x)
{
    instr.type = ig_register_type(x->type.dtype);
    while (instr.input < e->input_count && e->inputs[instr.input] != x) instr.input++;
    if (instr.input == e->input_count) IG_APPEND(e->b, e->inputs, e->input_count, x);
    return share(e, &instr);
}

ig_reg ig_expr_load(ig_expr *e, ig_value *x)
{
    return read_input(e, (ig_instr){.op = IG_LOAD, .input = 0}, x);
}

ig_reg ig_expr_fetch(ig_expr *e, ig_value *x, const ig_reg *indices)
{
    ig_instr instr = {.op = IG_FETCH, .arg_count = x->type.rank, .input = 0};
    for (int axis = 0; axis < x->type.rank; axis++) instr.args[axis] = indices[axis];
    return read_input(e, instr, x);
}

static bool is_constant(const ig_expr *e, ig_reg x, double value)
{
    const ig_instr *instr = &e->instrs[x];
    if (instr->op != IG_CONST) return false;
    return value == (ig_dtype_is_float(instr->type) ? instr->constant.real
                                                    : (double)instr->constant.integer);
}

/* The argument that the instruction equals, or -1. */
static int identity_of(const ig_expr *e, const ig_instr *instr)
{
    ig_reg x = instr->args[0], y = instr->args[1];
    switch (instr->op) {
    case IG_CAST: return e->instrs[x].type == instr->type ? x : -1;
    case IG_ADD: return is_constant(e, y, 0) ? x : is_constant(e, x, 0) ? y : -1;
    case IG_SUB: return is_constant(e, y, 0) ? x : -1;
    case IG_MUL: return is_constant(e, y, 1) ? x : is_constant(e, x, 1) ? y : -1;
    case IG_DIV:
    case IG_POW: return is_constant(e, y, 1) ? x : -1;
    case IG_SELECT:
        return is_constant(e, x, 0)                          ? instr->args[2]
               : is_constant(e, x, 1) || y == instr->args[2] ? y
                                                             : -1;
    default: return -1;
    }
}

/* CAST or a later op. */
static ig_reg compute(ig_expr *e, ig_instr instr)
{
    if (!check_instr(e, &instr)) return 0;
    ig_scalar values[3];
    int known = 0;
    for (; known < instr.arg_count && e->instrs[instr.args[known]].op == IG_CONST; known++)
        values[known] = e->instrs[instr.args[known]].constant;
    if (known > 0 && known == instr.arg_count)
        return literal(
            e, instr.type,
            ig_scalar_apply(instr.op, instr.type, ig_expr_type(e, instr.args[known - 1]), values));
    int same = identity_of(e, &instr);
    if (same >= 0) return (ig_reg)same;
    ig_reg x = instr.args[0];
    if (instr.op == IG_POW && is_constant(e, instr.args[1], 2))
        return ig_expr_binary(e, IG_MUL, x, x);
    if (instr.op == IG_POW && is_constant(e, instr.args[1], 0.5))
        return ig_expr_unary(e, IG_SQRT, x);
    return share(e, &instr);
}

ig_reg ig_expr_cast(ig_expr *e, ingot_dtype dtype, ig_reg x)
{
    return compute(
        e, (ig_instr){.op = IG_CAST, .type = ig_register_type(dtype), .arg_count = 1, .args = {x}});
}

ig_reg ig_expr_unary(ig_expr *e, ig_scalar_op op, ig_reg x)
{
    ingot_dtype type = op == IG_BITCAST ? ig_bitcast_type(ig_expr_type(e, x)) : ig_expr_type(e, x);
    return compute(e, (ig_instr){.op = op, .type = type, .arg_count = 1, .args = {x}});
}

ig_reg ig_expr_binary(ig_expr *e, ig_scalar_op op, ig_reg x, ig_reg y)
{
    ingot_dtype type = ig_scalar_op_compares(op) ? INGOT_BOOL : ig_expr_type(e, x);
    return compute(e, (ig_instr){.op = op, .type = type, .arg_count = 2, .args = {x, y}});
}

ig_reg ig_expr_with(ig_expr *e, ig_scalar_op op, ig_reg x, double constant)
{
    return ig_expr_binary(e, op, x, ig_expr_real(e, ig_expr_type(e, x), constant));
}

ig_reg ig_expr_select(ig_expr *e, ig_reg condition, ig_reg yes, ig_reg no)
{
    return compute(e, (ig_instr){.op = IG_SELECT,
                                 .type = ig_expr_type(e, no),
                                 .arg_count = 3,
                                 .args = {condition, yes, no}});
}

ig_reg ig_expr_instr(ig_expr *e, const ig_instr *instr, const ig_reg *args)
{
    if (instr->op == IG_DIM) return ig_expr_dim(e, instr->type, instr->dim);
    ig_instr copy = *instr;
    for (int i = 0; i < copy.arg_count; i++) copy.args[i] = args[i];
    return copy.arg_count == 0 ? share(e, &copy) : compute(e, copy);
}

static int input_slot(ig_node *node, int first, ig_value *x)
{
    int slot = first;
    while (slot < node->input_count && node->inputs[slot] != x) slot++;
    if (slot == node->input_count) node->inputs[node->input_count++] = x;
    return slot;
}

/* The instructions that the result needs, written to `out`. Adds what they read to the node. */
static ig_program extract(ig_formula formula, ig_node *node, int first_slot, ig_instr *out)
{
    if (!formula.expr) return (ig_program){0};
    const ig_instr *instrs = formula.expr->instrs;
    bool live[IG_MAX_INSTRS];
    ig_reg renamed[IG_MAX_INSTRS];
    for (int i = 0; i <= formula.result; i++) live[i] = i == formula.result;
    for (int i = formula.result; i >= 0; i--)
        for (int k = 0; live[i] && k < instrs[i].arg_count; k++) live[instrs[i].args[k]] = true;
    int count = 0;
    for (int i = 0; i <= formula.result; i++) {
        renamed[i] = (ig_reg)count;
        if (!live[i]) continue;
        ig_instr *instr = &out[count++];
        *instr = instrs[i];
        for (int k = 0; k < instr->arg_count; k++) instr->args[k] = renamed[instr->args[k]];
        if (instr->op == IG_LOAD || instr->op == IG_FETCH)
            instr->input = input_slot(node, first_slot, formula.expr->inputs[instr->input]);
    }
    return (ig_program){out, count};
}

static bool check_results(ig_builder *b, const ig_node *prototype, const ig_type *types,
                          ig_formula prologue, ig_formula epilogue)
{
    if (epilogue.result >= epilogue.expr->count ||
        (prologue.expr && prologue.result >= prologue.expr->count))
        ig_builder_fail(b, INGOT_INTERNAL, "a result belongs to another program");
    ingot_dtype type = ig_expr_type(epilogue.expr, epilogue.result);
    for (int i = 0; i < prototype->output_count; i++)
        if (ig_register_type(types[i].dtype) != type)
            ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "a result of type %s cannot be stored as %s",
                            ingot_dtype_name(type), ingot_dtype_name(types[i].dtype));
    return ig_builder_ok(b);
}

ig_value *ig_emit_with(ig_builder *b, const ig_node *prototype, const ig_type *types,
                       ig_formula prologue, ig_formula epilogue)
{
    if (!check_results(b, prototype, types, prologue, epilogue)) return &b->placeholder;
    ig_node node = *prototype;
    int operands = node.input_count = ig_operand_count(prototype);
    if (operands > 0 && !prototype->inputs)
        return ig_builder_fail(b, INGOT_INTERNAL, "a node is without its operands");
    size_t most = (size_t)epilogue.result + 1 + (prologue.expr ? prologue.result + 1 : 0);
    ig_instr *instrs = malloc(most * sizeof *instrs);
    node.inputs = malloc((operands + most) * sizeof *node.inputs);
    ig_value *result;
    if (instrs && node.inputs) {
        for (int i = 0; i < operands; i++) node.inputs[i] = prototype->inputs[i];
        node.prologue = extract(prologue, &node, operands, instrs);
        node.epilogue = extract(epilogue, &node, operands, instrs + node.prologue.count);
        result = ig_emit(b, &node, types);
    } else {
        result = ig_builder_fail(b, INGOT_OUT_OF_MEMORY, "out of memory");
    }
    free(instrs);
    free(node.inputs);
    return result;
}

ig_value *ig_map(ig_expr *e, ig_reg result, const ig_type *type)
{
    return ig_emit_with(e->b, &(ig_node){.op = IG_OP_MAP, .output_count = 1}, type, (ig_formula){0},
                        (ig_formula){e, result});
}
