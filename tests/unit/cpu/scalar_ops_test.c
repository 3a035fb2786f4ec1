/* Every instruction of the interpreter against its reference meaning. */
#include "support.h"

#include "backend/cpu/interpreter/program.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SWEEP = 4099 };

static void run_on_floats(const ig_operation *operation, float *out, float *x, int64_t count)
{
    operation->run(operation, &(ig_tile){out, 0, 1}, &(ig_tile){x, 0, 1}, (ig_extent){1, count});
}

/* Results too small to be normal may be 0. */
static double ulps_apart(double got, double want)
{
    if (isnan(want) || isinf(want) || !isfinite(got))
        return got == want || (isnan(got) && isnan(want)) ? 0 : INFINITY;
    if (fabs(want) < FLT_MIN) return fabs(got) <= FLT_MIN ? 0 : INFINITY;
    return fabs(got - want) / ldexp(1, ilogb(want) - 23);
}

static void sweep_all_floats(const ig_isa *isa, ig_scalar_op op, double most_ulps)
{
    static float x[SWEEP], y[SWEEP];
    ig_operation operation = ig_make_operation(isa, op, INGOT_FLOAT32, INGOT_FLOAT32, 1);
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        for (int i = 0; i < SWEEP; i++, bits += 12289)
            memcpy(&x[i], &(uint32_t){(uint32_t)bits}, sizeof(float));
        run_on_floats(&operation, y, x, SWEEP);
        for (int i = 0; i < SWEEP; i++) {
            ig_scalar want =
                ig_scalar_apply(op, INGOT_FLOAT32, INGOT_FLOAT32, &(ig_scalar){.real = x[i]});
            if (ulps_apart(y[i], want.real) > most_ulps)
                fail_msg("%s %s(%a) is %a, not %a", isa->name, ig_scalar_op_name(op), x[i], y[i],
                         want.real);
        }
    }
}

static void transcendentals_are_within_a_few_ulps(void **state)
{
    (void)state;
    for (const ig_isa *const *isa = runnable_isas(); *isa; isa++) {
        sweep_all_floats(*isa, IG_EXP, 2);
        sweep_all_floats(*isa, IG_LOG, 2);
        sweep_all_floats(*isa, IG_SIGMOID, 3);
        sweep_all_floats(*isa, IG_TANH, 2);
        sweep_all_floats(*isa, IG_ERF, 2);
    }
}

static const double reals[] = {0,      -0.0,     0.5,       1,     -1,      1.5,     -2.5,
                               3,      88.5,     -87,       255.5, 256,     65519.9, 65520,
                               0x1p31, -0x1p31,  0x1p32,    1e-6,  0x1p63,  -0x1p63, 0x1p64,
                               1e30,   INFINITY, -INFINITY, NAN,   FLT_MAX, 1.00391};
static const int64_t integers[] = {0,         1,         -1,         2,         -3,       7,
                                   127,       128,       255,        32767,     -32768,   65535,
                                   INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
static const ingot_dtype register_types[] = {INGOT_BOOL,  INGOT_UINT8,   INGOT_INT8,   INGOT_UINT16,
                                             INGOT_INT16, INGOT_UINT32,  INGOT_INT32,  INGOT_UINT64,
                                             INGOT_INT64, INGOT_FLOAT32, INGOT_FLOAT64};

/* More than either list has, and no multiple of a vector. */
enum { SAMPLES = 29 };

static ig_scalar sample(ingot_dtype type, size_t i)
{
    if (ig_dtype_is_float(type)) return ig_scalar_from_real(type, reals[i % IG_COUNT(reals)]);
    return ig_scalar_from_integer(type, integers[i % IG_COUNT(integers)]);
}

static void *element(ig_tile tile, ingot_dtype type, int row, int col)
{
    return ig_tile_at(tile, ingot_dtype_size(ig_held_type(type)), row, col).data;
}

/* The first argument varies by row and the others by column, so that all pairs meet. */
static void check_on_samples(const ig_operation *operation, const ingot_dtype *types)
{
    static int64_t memory[3][SAMPLES], results[SAMPLES * SAMPLES];
    ig_tile args[] = {{memory[0], 1, 0}, {memory[1], 0, 1}, {memory[2], 0, 1}};
    for (int a = 0; a < 3; a++)
        for (int i = 0; i < SAMPLES; i++)
            ig_write_held(element(args[a], types[a], i, i), types[a], sample(types[a], i + a));
    ig_tile out = {results, SAMPLES, 1};
    operation->run(operation, &out, args, (ig_extent){SAMPLES, SAMPLES});

    ig_scalar_op op = operation->op;
    double most_ulps = (op >= IG_EXP && op <= IG_ATAN) || op == IG_POW ? 3 : 0;
    for (int r = 0; r < SAMPLES; r++) {
        for (int c = 0; c < SAMPLES; c++) {
            ig_scalar values[3];
            for (int a = 0; a < 3; a++)
                values[a] = ig_read_held(element(args[a], types[a], r, c), types[a]);
            ig_scalar want = ig_scalar_apply(op, operation->type, operation->arg_type, values);
            ig_scalar got = ig_read_held(element(out, operation->type, r, c), operation->type);
            if (ig_dtype_is_float(operation->type) ? ulps_apart(got.real, want.real) > most_ulps
                                                   : got.integer != want.integer)
                fail_msg("%s from %s to %s is wrong for samples %d and %d", ig_scalar_op_name(op),
                         ingot_dtype_name(operation->arg_type), ingot_dtype_name(operation->type),
                         r, c);
        }
    }
}

static void a_row_of_integers_divides_by_one_number(void **state)
{
    (void)state;
    const int32_t divisors[] = {1, 2, 8, 1 << 30, 0, 3, -1, -4, INT32_MIN};
    int32_t x[SAMPLES], out[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++) x[i] = (int32_t)sample(INGOT_INT32, i).integer;
    for (size_t i = 0; i < 2 * IG_COUNT(divisors); i++) {
        const ig_scalar_op op = i % 2 ? IG_DIV : IG_REM;
        int32_t divisor = divisors[i / 2];
        ig_operation operation =
            ig_make_operation(&ig_isa_baseline, op, INGOT_INT32, INGOT_INT32, 2);
        operation.run(&operation, &(ig_tile){out, 0, 1}, (ig_tile[]){{x, 0, 1}, {&divisor, 0, 0}},
                      (ig_extent){1, SAMPLES});
        for (int c = 0; c < SAMPLES; c++) {
            const ig_scalar values[] = {{.integer = x[c]}, {.integer = divisor}};
            assert_int_equal(out[c], ig_scalar_apply(op, INGOT_INT32, INGOT_INT32, values).integer);
        }
    }
}

static int check_if_well_typed(const ig_isa *isa, ig_scalar_op op, ingot_dtype type,
                               ingot_dtype arg_type)
{
    const ingot_dtype types[] = {op == IG_SELECT ? INGOT_BOOL : arg_type, arg_type, arg_type};
    const ig_instr earlier[] = {{.type = types[0]}, {.type = arg_type}, {.type = arg_type}};
    for (int count = 1; count <= 3; count++) {
        ig_instr instr = {.op = op, .type = type, .arg_count = count, .args = {0, 1, 2}};
        if (!ig_instr_is_well_typed(&instr, earlier)) continue;
        ig_operation operation = ig_make_operation(isa, op, type, arg_type, count);
        check_on_samples(&operation, types);
        return 1;
    }
    return 0;
}

static void every_op_on_every_type_agrees_at_the_extremes(void **state)
{
    (void)state;
    for (const ig_isa *const *isa = runnable_isas(); *isa; isa++) {
        for (ig_scalar_op op = IG_CAST; op < IG_SCALAR_OP_COUNT; op++) {
            int checked = 0;
            for (size_t to = 0; to < IG_COUNT(register_types); to++)
                for (size_t from = 0; from < IG_COUNT(register_types); from++)
                    checked +=
                        check_if_well_typed(*isa, op, register_types[to], register_types[from]);
            assert_true(checked > 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transcendentals_are_within_a_few_ulps),
        cmocka_unit_test(a_row_of_integers_divides_by_one_number),
        cmocka_unit_test(every_op_on_every_type_agrees_at_the_extremes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
