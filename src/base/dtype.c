#include "base/dtype.h"

#include "base/error.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t size;
    bool is_float, is_signed;
} dtype_facts;

static dtype_facts facts(ingot_dtype dtype)
{
    static const dtype_facts table[] = {
        [INGOT_FLOAT32] = {"float32", 4, true, true},  [INGOT_UINT8] = {"uint8", 1, false, false},
        [INGOT_INT8] = {"int8", 1, false, true},       [INGOT_UINT16] = {"uint16", 2, false, false},
        [INGOT_INT16] = {"int16", 2, false, true},     [INGOT_INT32] = {"int32", 4, false, true},
        [INGOT_INT64] = {"int64", 8, false, true},     [INGOT_BOOL] = {"bool", 1, false, false},
        [INGOT_FLOAT16] = {"float16", 2, true, true},  [INGOT_FLOAT64] = {"float64", 8, true, true},
        [INGOT_UINT32] = {"uint32", 4, false, false},  [INGOT_UINT64] = {"uint64", 8, false, false},
        [INGOT_BFLOAT16] = {"bfloat16", 2, true, true}};
    bool known = (size_t)dtype < IG_COUNT(table) && table[dtype].name;
    return known ? table[dtype] : (dtype_facts){.name = "unknown"};
}

const char *ingot_dtype_name(ingot_dtype dtype)
{
    return facts(dtype).name;
}

size_t ingot_dtype_size(ingot_dtype dtype)
{
    return facts(dtype).size;
}

bool ig_dtype_is_float(ingot_dtype dtype)
{
    return facts(dtype).is_float;
}

bool ig_dtype_is_signed(ingot_dtype dtype)
{
    return facts(dtype).is_signed;
}

bool ig_dtype_is_narrow(ingot_dtype dtype)
{
    return dtype == INGOT_FLOAT16 || dtype == INGOT_BFLOAT16;
}

ingot_dtype ig_register_type(ingot_dtype dtype)
{
    return ig_dtype_is_narrow(dtype) ? INGOT_FLOAT32 : dtype;
}

typedef union {
    float value;
    uint32_t bits;
} float_bits;

float ig_f16_to_f32(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7FFFu;
    float_bits wide = {.bits = (magnitude << 13) + (112u << 23)};
    if (magnitude >= 0x7C00) wide.bits |= 0x7F800000u;
    if (magnitude < 0x400) wide.value = (float)magnitude * 0x1p-24f;
    wide.bits |= (uint32_t)(bits & 0x8000u) << 16;
    return wide.value;
}

uint16_t ig_f32_to_f16(float value)
{
    float_bits wide = {value};
    uint32_t sign = wide.bits >> 16 & 0x8000u;
    wide.bits &= 0x7FFFFFFFu;
    if (isnan(value)) return (uint16_t)(sign | 0x7E00);
    if (wide.value >= 65520.0f) return (uint16_t)(sign | 0x7C00);
    if (wide.value < 0x1p-14f) {
        wide.value += 0.5f; /* a sum near 0.5 rounds to multiples of 2^-24, as subnormals do */
        return (uint16_t)(sign | (wide.bits & 0x7FF));
    }
    return (uint16_t)(sign | (wide.bits - (112u << 23) + 0xFFF + (wide.bits >> 13 & 1)) >> 13);
}

float ig_bf16_to_f32(uint16_t bits)
{
    return (float_bits){.bits = (uint32_t)bits << 16}.value;
}

uint16_t ig_f32_to_bf16(float value)
{
    uint32_t bits = (float_bits){value}.bits;
    if (isnan(value)) return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#define GET(type)                                                                                  \
    (*(type *)memcpy(&(type){0}, (const char *)data + index * sizeof(type), sizeof(type)))
#define SET(type, value)                                                                           \
    memcpy((char *)data + index * sizeof(type), &(type){(type)(value)}, sizeof(type))

static int64_t saturate(double value, ingot_dtype dtype)
{
    if (dtype == INGOT_BOOL) return value != 0;
    if (isnan(value)) return 0;
    int bits = 8 * (int)ingot_dtype_size(dtype) - ig_dtype_is_signed(dtype);
    uint64_t largest = bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
    double limit = ldexp(1, bits);
    if (value >= limit) return (int64_t)largest;
    if (!ig_dtype_is_signed(dtype)) return value <= 0 ? 0 : (int64_t)(uint64_t)value;
    return value <= -limit ? -(int64_t)largest - 1 : (int64_t)value;
}

double ig_get_real(const void *data, ingot_dtype dtype, int64_t index)
{
    switch (dtype) {
    case INGOT_FLOAT32: return GET(float);
    case INGOT_FLOAT64: return GET(double);
    case INGOT_FLOAT16: return ig_f16_to_f32(GET(uint16_t));
    case INGOT_BFLOAT16: return ig_bf16_to_f32(GET(uint16_t));
    case INGOT_UINT64: return (double)GET(uint64_t);
    default: return (double)ig_get_integer(data, dtype, index);
    }
}

int64_t ig_get_integer(const void *data, ingot_dtype dtype, int64_t index)
{
    if (ig_dtype_is_float(dtype)) return saturate(ig_get_real(data, dtype, index), INGOT_INT64);
    switch (dtype) {
    case INGOT_BOOL: return GET(uint8_t) != 0;
    case INGOT_UINT8: return GET(uint8_t);
    case INGOT_INT8: return GET(int8_t);
    case INGOT_UINT16: return GET(uint16_t);
    case INGOT_INT16: return GET(int16_t);
    case INGOT_UINT32: return GET(uint32_t);
    case INGOT_INT32: return GET(int32_t);
    default: return GET(int64_t);
    }
}

void ig_set_real(void *data, ingot_dtype dtype, int64_t index, double value)
{
    switch (dtype) {
    case INGOT_FLOAT32: SET(float, value); break;
    case INGOT_FLOAT64: SET(double, value); break;
    case INGOT_FLOAT16: SET(uint16_t, ig_f32_to_f16((float)value)); break;
    case INGOT_BFLOAT16: SET(uint16_t, ig_f32_to_bf16((float)value)); break;
    default: ig_set_integer(data, dtype, index, saturate(value, dtype));
    }
}

void ig_set_integer(void *data, ingot_dtype dtype, int64_t index, int64_t value)
{
    if (ig_dtype_is_float(dtype)) {
        ig_set_real(data, dtype, index, (double)value);
        return;
    }
    switch (ingot_dtype_size(dtype)) {
    case 1: SET(uint8_t, dtype == INGOT_BOOL ? value != 0 : value); break;
    case 2: SET(uint16_t, value); break;
    case 4: SET(uint32_t, value); break;
    default: SET(int64_t, value);
    }
}
