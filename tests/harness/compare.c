#include "harness/compare.h"

#include "harness/kit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

expectation expect(const ig_tensor *wanted, bool sums, ig_arena *arena)
{
    expectation e = {*wanted, kit_offsets(wanted, arena), ig_tensor_count(wanted), 0};
    double squares = 0, finite = 0;
    for (int64_t i = 0; i < e.count; i++) {
        double value = ig_get_real(wanted->data, wanted->dtype, e.offsets[i]);
        if (!isfinite(value)) continue;
        squares += value * value;
        finite++;
    }
    double typical = finite > 0 ? sqrt(squares / finite) : 1;
    e.scale = sums ? fmax(typical, 1) : fmin(typical, 1);
    return e;
}

/* Rounding errors of random sign add up to less than a few times that of one operand. */
double tolerance_of(const char *precision)
{
    if (strcmp(precision, "bf16") == 0) return 4 * 0x1p-8;
    if (strcmp(precision, "fp16") == 0) return 4 * 0x1p-11;
    if (strcmp(precision, "tf32") == 0) return 6 * 0x1p-11;
    return 1e-5;
}

/* Two results that are nearly equal may still round to neighbours. */
static double spacing_at(ingot_dtype dtype, double value)
{
    if (dtype == INGOT_FLOAT16) return fmax(fabs(value) * 0x1p-10, 0x1p-24);
    return dtype == INGOT_BFLOAT16 ? fabs(value) * 0x1p-7 : 0;
}

static bool element_matches(const expectation *e, const void *got, int64_t offset, double tolerance)
{
    ingot_dtype dtype = e->tensor.dtype;
    if (dtype == INGOT_BOOL)
        return ((const uint8_t *)got)[offset] == ((const uint8_t *)e->tensor.data)[offset];
    if (!ig_dtype_is_float(dtype))
        return ig_get_integer(got, dtype, offset) == ig_get_integer(e->tensor.data, dtype, offset);
    double wanted = ig_get_real(e->tensor.data, dtype, offset),
           value = ig_get_real(got, dtype, offset);
    if (!isfinite(wanted)) return isnan(wanted) ? isnan(value) : value == wanted;
    if (dtype == INGOT_FLOAT64) tolerance = 1e-12;
    return fabs(value - wanted) <=
           tolerance * (e->scale + fabs(wanted)) + spacing_at(dtype, wanted);
}

static void print_coordinate(const ig_tensor *tensor, int64_t index, ig_text *out)
{
    int64_t inner = ig_tensor_count(tensor);
    ig_text_printf(out, "[");
    for (int axis = 0; axis < tensor->rank; axis++) {
        inner /= tensor->dims[axis];
        ig_text_printf(out, "%s%" PRId64, axis ? ", " : "", index / inner % tensor->dims[axis]);
    }
    ig_text_printf(out, "]");
}

bool matches(const expectation *wanted, const void *got, double tolerance, ig_text *problem)
{
    int64_t wrong = 0, first = 0;
    for (int64_t i = 0; i < wanted->count; i++)
        if (!element_matches(wanted, got, wanted->offsets[i], tolerance) && wrong++ == 0) first = i;
    if (wrong == 0) return true;
    const ig_tensor *tensor = &wanted->tensor;
    int64_t offset = wanted->offsets[first];
    ig_text_printf(problem, "at ");
    print_coordinate(tensor, first, problem);
    ig_text_printf(problem, " got %.9g, wanted %.9g; %" PRId64 " of %" PRId64 " are wrong",
                   ig_get_real(got, tensor->dtype, offset),
                   ig_get_real(tensor->data, tensor->dtype, offset), wrong, wanted->count);
    return false;
}
