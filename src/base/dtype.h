/* Element types, and reading and writing elements at any alignment. */
#ifndef IG_BASE_DTYPE_H
#define IG_BASE_DTYPE_H

#include "ingot/types.h"

#define IG_F16_MAX 65504.0

bool ig_dtype_is_float(ingot_dtype dtype);
bool ig_dtype_is_signed(ingot_dtype dtype);
/* FP16 or BF16. */
bool ig_dtype_is_narrow(ingot_dtype dtype);
/* INT8 or UINT8. */
static inline bool ig_dtype_is_byte(ingot_dtype dtype)
{
    return dtype == INGOT_INT8 || dtype == INGOT_UINT8;
}
/* The least value of such a type. The greatest is UINT8_MAX more. */
static inline int ig_least_byte(ingot_dtype dtype)
{
    return dtype == INGOT_INT8 ? INT8_MIN : 0;
}
/* The type that holds an element inside a scalar program: FP32 for the narrow floats. */
ingot_dtype ig_register_type(ingot_dtype dtype);

/* Narrowing rounds to the nearest even. */
float ig_f16_to_f32(uint16_t bits);
uint16_t ig_f32_to_f16(float value);
float ig_bf16_to_f32(uint16_t bits);
uint16_t ig_f32_to_bf16(float value);

/* Each takes any dtype. A real becomes an integer by truncation, saturating, with NaN as 0; an
 * integer wraps into a narrower one; anything but 0 is true. UINT64 travels as its bits. */
double ig_get_real(const void *data, ingot_dtype dtype, int64_t index);
int64_t ig_get_integer(const void *data, ingot_dtype dtype, int64_t index);
void ig_set_real(void *data, ingot_dtype dtype, int64_t index, double value);
void ig_set_integer(void *data, ingot_dtype dtype, int64_t index, int64_t value);

#endif
