/* Instructions without vector code. The common ones have loops of their own, and all others go
 * through their reference meaning. */
#include "backend/cpu/interpreter/program.h"

#include <math.h>

ig_scalar ig_read_held(const void *element, ingot_dtype type)
{
    switch (ig_held_type(type)) {
    case INGOT_FLOAT32: return (ig_scalar){.real = *(const float *)element};
    case INGOT_FLOAT64: return (ig_scalar){.real = *(const double *)element};
    case INGOT_INT32: return (ig_scalar){.integer = *(const int32_t *)element};
    default: return (ig_scalar){.integer = *(const int64_t *)element};
    }
}

void ig_write_held(void *element, ingot_dtype type, ig_scalar value)
{
    switch (ig_held_type(type)) {
    case INGOT_FLOAT32: *(float *)element = (float)value.real; break;
    case INGOT_FLOAT64: *(double *)element = value.real; break;
    case INGOT_INT32: *(int32_t *)element = (int32_t)value.integer; break;
    default: *(int64_t *)element = value.integer;
    }
}

static void by_reference(const ig_operation *operation, const ig_tile *to, const ig_tile *args,
                         ig_extent size)
{
    const ig_tile out = *to;
    size_t out_bytes = ingot_dtype_size(ig_held_type(operation->type));
    size_t arg_bytes = ingot_dtype_size(ig_held_type(operation->arg_type));
    for (int64_t r = 0; r < size.rows; r++) {
        for (int64_t c = 0; c < size.cols; c++) {
            ig_scalar values[2] = {0};
            for (int a = 0; a < operation->arg_count; a++)
                values[a] =
                    ig_read_held(ig_tile_at(args[a], arg_bytes, r, c).data, operation->arg_type);
            ig_write_held(
                ig_tile_at(out, out_bytes, r, c).data, operation->type,
                ig_scalar_apply(operation->op, operation->type, operation->arg_type, values));
        }
    }
}

static void select_64(const ig_operation *operation, const ig_tile *to, const ig_tile *args,
                      ig_extent size)
{
    (void)operation;
    const ig_tile out = *to;
    for (int64_t r = 0; r < size.rows; r++) {
        for (int64_t c = 0; c < size.cols; c++) {
            int32_t condition = *(const int32_t *)ig_tile_at(args[0], 4, r, c).data;
            __builtin_memcpy(ig_tile_at(out, 8, r, c).data,
                             ig_tile_at(args[condition ? 1 : 2], 8, r, c).data, 8);
        }
    }
}

static int64_t saturated(float x, int64_t low, int64_t high)
{
    return x >= (float)high ? high : x <= (float)low ? low : isnan(x) ? 0 : (int64_t)x;
}

/* X(name, op, the arguments' held type, the result's own type, their C types, the value of a, b) */
#define INTEGER_LOOPS(X, bits)                                                                     \
    X(add_##bits, ADD, INT##bits, INT##bits, uint##bits##_t, uint##bits##_t, a + b)                \
    X(sub_##bits, SUB, INT##bits, INT##bits, uint##bits##_t, uint##bits##_t, a - b)                \
    X(mul_##bits, MUL, INT##bits, INT##bits, uint##bits##_t, uint##bits##_t, (a) * (b))            \
    X(div_##bits, DIV, INT##bits, INT##bits, int##bits##_t, uint##bits##_t,                        \
      b == -1 ? 0 - (uint64_t)a : (uint64_t)(b ? a / b : 0))                                       \
    X(rem_##bits, REM, INT##bits, INT##bits, int##bits##_t, int##bits##_t,                         \
      b == 0 || b == -1 ? 0 : a % b)                                                               \
    X(min_##bits, MIN, INT##bits, INT##bits, int##bits##_t, int##bits##_t, a < b ? a : b)          \
    X(max_##bits, MAX, INT##bits, INT##bits, int##bits##_t, int##bits##_t, a > b ? a : b)          \
    X(equal_##bits, EQUAL, INT##bits, BOOL, int##bits##_t, int32_t, a == b)                        \
    X(less_##bits, LESS, INT##bits, BOOL, int##bits##_t, int32_t, a < b)                           \
    X(less_equal_##bits, LESS_EQUAL, INT##bits, BOOL, int##bits##_t, int32_t, a <= b)              \
    X(int##bits##_to_float, CAST, INT##bits, FLOAT32, int##bits##_t, float, (double)a)             \
    X(float_to_int##bits, CAST, FLOAT32, INT##bits, float, int##bits##_t,                          \
      saturated(a, INT##bits##_MIN, INT##bits##_MAX))

#define LOOPS(X)                                                                                   \
    INTEGER_LOOPS(X, 32)                                                                           \
    INTEGER_LOOPS(X, 64)                                                                           \
    X(bits_of_float, BITCAST, FLOAT32, INT32, uint32_t, uint32_t, a)                               \
    X(float_of_bits, BITCAST, INT32, FLOAT32, uint32_t, uint32_t, a)                               \
    X(not_bool, NOT, INT32, BOOL, int32_t, int32_t, a ^ 1)                                         \
    X(widen_integer, CAST, INT32, INT64, int32_t, int64_t, a)                                      \
    X(narrow_integer, CAST, INT64, INT32, uint64_t, uint32_t, a)                                   \
    X(integer_to_uint8, CAST, INT32, UINT8, int32_t, int32_t, a & 0xFF)                            \
    X(widen_float, CAST, FLOAT32, FLOAT64, float, double, a)                                       \
    X(narrow_double, CAST, FLOAT64, FLOAT32, double, float, a)                                     \
    X(pow_float, POW, FLOAT32, FLOAT32, float, float, powf(a, b))                                  \
    X(sin_float, SIN, FLOAT32, FLOAT32, float, float, sinf(a))                                     \
    X(cos_float, COS, FLOAT32, FLOAT32, float, float, cosf(a))                                     \
    X(atan_float, ATAN, FLOAT32, FLOAT32, float, float, atanf(a))                                  \
    X(add_double, ADD, FLOAT64, FLOAT64, double, double, a + b)                                    \
    X(sub_double, SUB, FLOAT64, FLOAT64, double, double, a - b)                                    \
    X(mul_double, MUL, FLOAT64, FLOAT64, double, double, (a) * (b))                                \
    X(div_double, DIV, FLOAT64, FLOAT64, double, double, a / b)

#define X(name, op, held, own, From, To, value)                                                    \
    static void name(const ig_operation *operation, const ig_tile *to, const ig_tile *args,        \
                     ig_extent size)                                                               \
    {                                                                                              \
        const ig_tile out = *to, first = args[0], last = args[operation->arg_count - 1];           \
        for (int64_t r = 0; r < size.rows; r++) {                                                  \
            for (int64_t c = 0; c < size.cols; c++) {                                              \
                From a = ((const From *)first.data)[r * first.row + c * first.col];                \
                From b = ((const From *)last.data)[r * last.row + c * last.col];                   \
                (void)b;                                                                           \
                ((To *)out.data)[r * out.row + c] = (To)(value);                                   \
            }                                                                                      \
        }                                                                                          \
    }
LOOPS(X)
#undef X

/* Coordinates are mostly divided by a power of two, and then shifts do it, several at once. */
static void divide_32(const ig_operation *operation, const ig_tile *to, const ig_tile *args,
                      ig_extent size)
{
    const bool wants_rest = operation->op == IG_REM;
    const int32_t divisor = *(const int32_t *)args[1].data;
    if (size.rows != 1 || args[0].col != 1 || args[1].col != 0 || divisor <= 0 ||
        (divisor & (divisor - 1))) {
        (wants_rest ? rem_32 : div_32)(operation, to, args, size);
        return;
    }
    const int shift = __builtin_ctz((unsigned)divisor);
    const int32_t *x = args[0].data;
    int32_t *out = to->data;
    for (int64_t c = 0; c < size.cols; c++) {
        int32_t towards_zero = x[c] + (x[c] < 0 ? divisor - 1 : 0);
        out[c] = wants_rest ? x[c] - (towards_zero & -divisor) : towards_zero >> shift;
    }
}

ig_operation_fn ig_plain_operation(const ig_operation *operation)
{
    static const struct {
        ig_operation_fn run;
        ig_scalar_op op;
        ingot_dtype held_arg_type, type;
    } loops[] = {
#define X(name, op, from, to, From, To, value) {name, IG_##op, INGOT_##from, INGOT_##to},
        LOOPS(X)
#undef X
    };
    if (operation->op == IG_SELECT) return select_64;
    if (operation->type == INGOT_INT32 && (operation->op == IG_DIV || operation->op == IG_REM))
        return divide_32;
    /* The only type whose order is not that of its held type. */
    if (operation->arg_type == INGOT_UINT64) return by_reference;
    for (size_t i = 0; i < IG_COUNT(loops); i++)
        if (loops[i].op == operation->op && loops[i].type == operation->type &&
            loops[i].held_arg_type == ig_held_type(operation->arg_type))
            return loops[i].run;
    return by_reference;
}
