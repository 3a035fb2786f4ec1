#include "base/dtype.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct {
    int fraction_bits, bias;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} format;

static const format formats[] = {{10, 15, ig_f16_to_f32, ig_f32_to_f16},
                                 {7, 127, ig_bf16_to_f32, ig_f32_to_bf16}};

enum { SIGN = 0x8000 };

static unsigned infinity_bits(const format *f)
{
    return (2u * f->bias + 1) << f->fraction_bits;
}

/* By the definition. The bits of infinity give the power of two that follows the largest value. */
static double magnitude(const format *f, unsigned bits)
{
    int exponent = (int)(bits >> f->fraction_bits), one = 1 << f->fraction_bits;
    return ldexp(bits % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - f->bias - f->fraction_bits);
}

static void every_narrow_value_widens_exactly_and_comes_back(void **state)
{
    (void)state;
    for (const format *f = formats; f < formats + 2; f++) {
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            float wide = f->widen((uint16_t)bits);
            unsigned size = bits & ~SIGN;
            if (size > infinity_bits(f)) {
                assert_true(isnan(wide) && isnan(f->widen(f->narrow(wide))));
                continue;
            }
            assert_true(fabsf(wide) == (size == infinity_bits(f) ? INFINITY : magnitude(f, size)));
            assert_int_equal(signbit(wide) != 0, bits >= SIGN);
            assert_int_equal(f->narrow(wide), bits);
        }
    }
}

static void narrowing_rounds_to_the_nearest_and_ties_to_even(void **state)
{
    (void)state;
    for (const format *f = formats; f < formats + 2; f++) {
        for (unsigned bits = 0; bits < infinity_bits(f); bits++) {
            float tie = (float)((magnitude(f, bits) + magnitude(f, bits + 1)) / 2);
            assert_int_equal(f->narrow(nextafterf(tie, 0)), bits);
            assert_int_equal(f->narrow(nextafterf(tie, INFINITY)), bits + 1);
            assert_int_equal(f->narrow(tie), bits + bits % 2);
            assert_int_equal(f->narrow(-tie), SIGN + bits + bits % 2);
        }
    }
    assert_int_equal(ig_f32_to_f16(1e30f), 0x7C00);
    assert_int_equal(ig_f32_to_f16(1e-30f), 0);
}

static void reals_truncate_and_saturate(void **state)
{
    (void)state;
    static const struct {
        ingot_dtype dtype;
        double value;
        int64_t want;
    } cases[] = {{INGOT_INT8, -1.9, -1},
                 {INGOT_INT8, 128, 127},
                 {INGOT_INT8, -129, -128},
                 {INGOT_UINT8, -1, 0},
                 {INGOT_UINT16, 1e9, 65535},
                 {INGOT_INT32, NAN, 0},
                 {INGOT_INT64, 0x1p63, INT64_MAX},
                 {INGOT_INT64, -INFINITY, INT64_MIN},
                 {INGOT_UINT64, 0x1p63, INT64_MIN},
                 {INGOT_UINT64, 1e30, -1},
                 {INGOT_BOOL, 0.25, 1},
                 {INGOT_BOOL, NAN, 1},
                 {INGOT_FLOAT16, 2049, 2048}};
    char bytes[17];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ig_set_real(bytes + 1, cases[i].dtype, 1, cases[i].value);
        assert_int_equal(ig_get_integer(bytes + 1, cases[i].dtype, 1), cases[i].want);
    }
}

static void integers_wrap(void **state)
{
    (void)state;
    char bytes[8];
    ig_set_integer(bytes, INGOT_INT16, 0, 0x18000);
    assert_int_equal(ig_get_integer(bytes, INGOT_INT16, 0), -32768);
    ig_set_integer(bytes, INGOT_BOOL, 0, 256);
    assert_int_equal(bytes[0], 1);
    ig_set_integer(bytes, INGOT_UINT64, 0, -1);
    assert_true(ig_get_real(bytes, INGOT_UINT64, 0) == 0x1p64);
    assert_int_equal(ingot_dtype_size((ingot_dtype)8), 0);
    assert_string_equal(ingot_dtype_name((ingot_dtype)99), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_narrow_value_widens_exactly_and_comes_back),
        cmocka_unit_test(narrowing_rounds_to_the_nearest_and_ties_to_even),
        cmocka_unit_test(reals_truncate_and_saturate),
        cmocka_unit_test(integers_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
