#include "graph/scalar.h"

#include "base/dtype.h"

#include <math.h>
#include <string.h>

enum {
    TAKES_FLOAT = 1,
    TAKES_INTEGER = 2,
    TAKES_BOOL = 4,
    TAKES_NUMBER = TAKES_FLOAT | TAKES_INTEGER,
    TAKES_BITS = TAKES_INTEGER | TAKES_BOOL,
    TAKES_ANY = TAKES_NUMBER | TAKES_BOOL
};

static const struct {
    const char *name;
    int arguments, types;
} op_facts[] = {
#define X(NAME, name, arguments, types) {#name, arguments, TAKES_##types},
    IG_SCALAR_OPS(X)
#undef X
};

const char *ig_scalar_op_name(ig_scalar_op op)
{
    return (unsigned)op < IG_SCALAR_OP_COUNT ? op_facts[op].name : "unknown";
}

static bool is_real(ingot_dtype type)
{
    return type == INGOT_FLOAT32 || type == INGOT_FLOAT64;
}

ig_scalar ig_scalar_from_real(ingot_dtype type, double value)
{
    if (type == INGOT_FLOAT64) return (ig_scalar){.real = value};
    if (type == INGOT_FLOAT32 || ig_dtype_is_narrow(type)) return (ig_scalar){.real = (float)value};
    int64_t stored = 0;
    ig_set_real(&stored, type, 0, value);
    return (ig_scalar){.integer = ig_get_integer(&stored, type, 0)};
}

ig_scalar ig_scalar_from_integer(ingot_dtype type, int64_t value)
{
    if (type == INGOT_INT64) return (ig_scalar){.integer = value};
    if (ig_dtype_is_float(type)) return ig_scalar_from_real(type, (double)value);
    int64_t stored = 0;
    ig_set_integer(&stored, type, 0, value);
    return (ig_scalar){.integer = ig_get_integer(&stored, type, 0)};
}

static double apply_real(ig_scalar_op op, const ig_scalar *args)
{
    double x = args[0].real, y = op_facts[op].arguments > 1 ? args[1].real : 0;
    switch (op) {
    case IG_ROUND_F16: return ig_f16_to_f32(ig_f32_to_f16((float)x));
    case IG_ROUND_BF16: return ig_bf16_to_f32(ig_f32_to_bf16((float)x));
    case IG_NEG: return -x;
    case IG_ABS: return fabs(x);
    case IG_FLOOR: return floor(x);
    case IG_CEIL: return ceil(x);
    case IG_ROUND: return nearbyint(x);
    case IG_SQRT: return sqrt(x);
    case IG_EXP: return exp(x);
    case IG_LOG: return log(x);
    case IG_TANH: return tanh(x);
    case IG_ERF: return erf(x);
    case IG_SIGMOID: return 1 / (1 + exp(-x));
    case IG_SIN: return sin(x);
    case IG_COS: return cos(x);
    case IG_ATAN: return atan(x);
    case IG_ADD: return x + y;
    case IG_SUB: return x - y;
    case IG_MUL: return x * y;
    case IG_DIV: return x / y;
    case IG_REM: return fmod(x, y);
    case IG_POW: return pow(x, y);
    case IG_MIN: return x < y || isnan(x) ? x : y;
    case IG_MAX: return x > y || isnan(x) ? x : y;
    default: return NAN;
    }
}

static bool is_less(ingot_dtype type, ig_scalar x, ig_scalar y)
{
    if (is_real(type)) return x.real < y.real;
    return type == INGOT_UINT64 ? (uint64_t)x.integer < (uint64_t)y.integer : x.integer < y.integer;
}

static bool is_equal(ingot_dtype type, ig_scalar x, ig_scalar y)
{
    return is_real(type) ? x.real == y.real : x.integer == y.integer;
}

static uint64_t quotient(ingot_dtype type, uint64_t x, uint64_t y)
{
    if (y == 0) return 0;
    if (type == INGOT_UINT64) return x / y;
    return y == UINT64_MAX ? -x : (uint64_t)((int64_t)x / (int64_t)y);
}

/* Unsigned, so that overflow wraps. */
static uint64_t apply_integer(ig_scalar_op op, ingot_dtype type, const ig_scalar *args)
{
    uint64_t x = (uint64_t)args[0].integer;
    uint64_t y = op_facts[op].arguments > 1 ? (uint64_t)args[1].integer : 0;
    switch (op) {
    case IG_NEG: return -x;
    case IG_ABS: return is_less(type, args[0], (ig_scalar){.integer = 0}) ? -x : x;
    case IG_NOT: return type == INGOT_BOOL ? !x : ~x;
    case IG_ADD: return x + y;
    case IG_SUB: return x - y;
    case IG_MUL: return x * y;
    case IG_DIV: return quotient(type, x, y);
    case IG_REM: return y == 0 ? 0 : x - quotient(type, x, y) * y;
    case IG_MIN: return is_less(type, args[0], args[1]) ? x : y;
    case IG_MAX: return is_less(type, args[0], args[1]) ? y : x;
    case IG_AND: return x & y;
    case IG_OR: return x | y;
    case IG_XOR: return x ^ y;
    default: return 0;
    }
}

static ig_scalar cast(ingot_dtype to, ingot_dtype from, ig_scalar x)
{
    if (is_real(from)) return ig_scalar_from_real(to, x.real);
    if (from == INGOT_UINT64 && is_real(to))
        return ig_scalar_from_real(to, (double)(uint64_t)x.integer);
    return ig_scalar_from_integer(to, x.integer);
}

ingot_dtype ig_bitcast_type(ingot_dtype type)
{
    switch (type) {
    case INGOT_FLOAT32: return INGOT_INT32;
    case INGOT_FLOAT64: return INGOT_INT64;
    case INGOT_INT32: return INGOT_FLOAT32;
    case INGOT_INT64: return INGOT_FLOAT64;
    default: return INGOT_NO_DTYPE;
    }
}

static ig_scalar bitcast(ingot_dtype to, ingot_dtype from, ig_scalar x)
{
    int64_t stored = 0;
    if (is_real(from)) {
        ig_set_real(&stored, from, 0, x.real);
        return (ig_scalar){.integer = ig_get_integer(&stored, to, 0)};
    }
    ig_set_integer(&stored, from, 0, x.integer);
    return (ig_scalar){.real = ig_get_real(&stored, to, 0)};
}

ig_scalar ig_scalar_apply(ig_scalar_op op, ingot_dtype type, ingot_dtype arg_type,
                          const ig_scalar *args)
{
    switch (op) {
    case IG_CAST: return cast(type, arg_type, args[0]);
    case IG_BITCAST: return bitcast(type, arg_type, args[0]);
    case IG_SELECT: return args[args[0].integer ? 1 : 2];
    case IG_EQUAL: return (ig_scalar){.integer = is_equal(arg_type, args[0], args[1])};
    case IG_LESS: return (ig_scalar){.integer = is_less(arg_type, args[0], args[1])};
    case IG_LESS_EQUAL:
        return (ig_scalar){.integer = is_less(arg_type, args[0], args[1]) ||
                                      is_equal(arg_type, args[0], args[1])};
    default:
        if (is_real(type)) return ig_scalar_from_real(type, apply_real(op, args));
        return ig_scalar_from_integer(type, (int64_t)apply_integer(op, type, args));
    }
}

bool ig_scalar_op_compares(ig_scalar_op op)
{
    return op == IG_EQUAL || op == IG_LESS || op == IG_LESS_EQUAL;
}

static bool accepts(ig_scalar_op op, ingot_dtype type)
{
    if (ingot_dtype_size(type) == 0 || ig_dtype_is_narrow(type)) return false;
    return op_facts[op].types & (is_real(type)        ? TAKES_FLOAT
                                 : type == INGOT_BOOL ? TAKES_BOOL
                                                      : TAKES_INTEGER);
}

static bool takes_indices(const ig_instr *instr, const ig_instr *earlier)
{
    for (int i = 0; i < instr->arg_count; i++) {
        ingot_dtype type = earlier[instr->args[i]].type;
        if (type != INGOT_INT32 && type != INGOT_INT64) return false;
    }
    return true;
}

bool ig_instr_is_well_typed(const ig_instr *instr, const ig_instr *earlier)
{
    ig_scalar_op op = instr->op;
    if ((unsigned)op >= IG_SCALAR_OP_COUNT) return false;
    if (op == IG_FETCH) return accepts(op, instr->type) && takes_indices(instr, earlier);
    if (instr->arg_count != op_facts[op].arguments) return false;
    if (op == IG_CAST) return accepts(op, instr->type);
    if (op == IG_BITCAST)
        return accepts(op, instr->type) &&
               instr->type == ig_bitcast_type(earlier[instr->args[0]].type);
    ingot_dtype shared = instr->type;
    if (ig_scalar_op_compares(op)) {
        if (instr->type != INGOT_BOOL) return false;
        shared = earlier[instr->args[0]].type;
    }
    for (int i = 0; i < instr->arg_count; i++)
        if (earlier[instr->args[i]].type != (op == IG_SELECT && i == 0 ? INGOT_BOOL : shared))
            return false;
    return accepts(op, shared);
}

bool ig_instr_equal(const ig_instr *a, const ig_instr *b)
{
    if (a->op != b->op || a->type != b->type || a->arg_count != b->arg_count ||
        memcmp(a->args, b->args, (size_t)a->arg_count * sizeof *a->args) != 0)
        return false;
    switch (a->op) {
    case IG_CONST: return a->constant.integer == b->constant.integer; /* the bits: -0 is not 0 */
    case IG_COORD: return a->axis == b->axis;
    case IG_DIM: return a->dim == b->dim;
    case IG_LOAD:
    case IG_FETCH: return a->input == b->input;
    default: return true;
    }
}

bool ig_reads(ig_program program, ig_scalar_op op, int input)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == op && program.instrs[i].input == input) return true;
    return false;
}

bool ig_program_uses(ig_program program, ig_scalar_op op)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == op) return true;
    return false;
}

bool ig_program_equal(ig_program a, ig_program b)
{
    if (a.count != b.count) return false;
    for (int i = 0; i < a.count; i++)
        if (!ig_instr_equal(&a.instrs[i], &b.instrs[i])) return false;
    return true;
}
