#include "tensor.h"

#include "console.h"
#include "text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

char cli_dtype_kind(ingot_dtype dtype)
{
    const char *name = ingot_dtype_name(dtype);
    if (dtype == INGOT_BFLOAT16) name++;
    return name[0];
}

ingot_status cli_tensor_measure(cli_tensor *tensor, ingot_error *error)
{
    int64_t size = (int64_t)ingot_dtype_size(tensor->dtype), bytes = size;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] < 0 ||
            __builtin_mul_overflow(bytes, tensor->shape.dims[axis], &bytes))
            return CLI_FAIL(error, "the shape %s is too large",
                            cli_shape_phrase(&tensor->shape, NULL).text);
    tensor->bytes = (size_t)bytes;
    tensor->count = (size_t)(bytes / size);
    return INGOT_OK;
}

ingot_status cli_tensor_allocate(cli_tensor *tensor, ingot_error *error)
{
    CLI_TRY(cli_tensor_measure(tensor, error));
    if (posix_memalign(&tensor->data, ALIGNMENT, tensor->bytes ? tensor->bytes : 1) == 0)
        return INGOT_OK;
    tensor->data = NULL;
    return CLI_FAIL(error, "out of memory: a tensor of shape %s takes %s",
                    cli_shape_phrase(&tensor->shape, NULL).text,
                    cli_amount_phrase((double)tensor->bytes, "B").text);
}

uint64_t cli_tensor_bits(const cli_tensor *tensor, size_t index)
{
    size_t size = ingot_dtype_size(tensor->dtype);
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * size - 1);
    memcpy(&bits, (const char *)tensor->data + index * size, size);
    return cli_dtype_kind(tensor->dtype) == 'i' ? (bits ^ sign) - sign : bits;
}

void cli_tensor_set_bits(cli_tensor *tensor, size_t index, uint64_t bits)
{
    size_t size = ingot_dtype_size(tensor->dtype);
    memcpy((char *)tensor->data + index * size, &bits, size);
}

typedef union {
    float value;
    uint32_t bits;
} float32;

/* A float16's bits, moved to a float32's places, are its value over this: the exponents' biases
 * differ by 112. */
static const float float16_scale = 0x1p112F;

static double float16_value(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7fffU;
    float value = (float32){.bits = magnitude << 13}.value * float16_scale;
    if (magnitude >= 0x7c00) value = magnitude == 0x7c00 ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
}

double cli_tensor_value(const cli_tensor *tensor, size_t index)
{
    const uint16_t *halves = tensor->data;
    switch (tensor->dtype) {
    case INGOT_FLOAT64: return ((const double *)tensor->data)[index];
    case INGOT_FLOAT32: return ((const float *)tensor->data)[index];
    case INGOT_FLOAT16: return float16_value(halves[index]);
    case INGOT_BFLOAT16: return (float32){.bits = (uint32_t)halves[index] << 16}.value;
    case INGOT_UINT64: return (double)cli_tensor_bits(tensor, index);
    default: return (double)(int64_t)cli_tensor_bits(tensor, index);
    }
}

void cli_tensor_round_to_bfloat16(cli_tensor *tensor)
{
    cli_tensor wide = *tensor;
    tensor->dtype = INGOT_BFLOAT16;
    tensor->bytes /= 2;
    for (size_t i = 0; i < wide.count; i++) {
        float32 x = {.bits = (uint32_t)cli_tensor_bits(&wide, i)};
        uint32_t to_nearest_even = x.bits + 0x7fff + (x.bits >> 16 & 1);
        cli_tensor_set_bits(tensor, i, isnan(x.value) ? 0x7fc0 : to_nearest_even >> 16);
    }
}

ingot_status cli_tensor_widen_bfloat16(cli_tensor *tensor, ingot_error *error)
{
    cli_tensor wide = {.dtype = INGOT_FLOAT32, .shape = tensor->shape};
    CLI_TRY(cli_tensor_allocate(&wide, error));
    for (size_t i = 0; i < wide.count; i++)
        cli_tensor_set_bits(&wide, i, cli_tensor_bits(tensor, i) << 16);
    free(tensor->data);
    *tensor = wide;
    return INGOT_OK;
}

bool cli_tensor_quantize(cli_tensor *tensor, float scale)
{
    cli_tensor wide = *tensor;
    tensor->dtype = INGOT_INT8;
    tensor->bytes = tensor->count;
    for (size_t i = 0; i < wide.count; i++) {
        double level = rint(cli_tensor_value(&wide, i) / scale);
        if (isnan(level)) return false;
        cli_tensor_set_bits(tensor, i, (uint64_t)(int64_t)fmin(fmax(level, INT8_MIN), INT8_MAX));
    }
    return true;
}

static uint64_t random_element(ingot_dtype dtype, uint32_t random)
{
    float32 x = {.value = (float)(random >> 8) * 0x1p-24F};
    union {
        double value;
        uint64_t bits;
    } wide = {.value = x.value};
    switch (dtype) {
    case INGOT_FLOAT64: return wide.bits;
    case INGOT_FLOAT32: return x.bits;
    case INGOT_FLOAT16: return (float32){.value = x.value / float16_scale}.bits >> 13;
    case INGOT_BFLOAT16: return x.bits >> 16;
    case INGOT_UINT8:
    case INGOT_INT8: return random >> 24;
    default: return random >> 31;
    }
}

void cli_tensor_randomize(cli_tensor *tensor, uint64_t seed)
{
    uint64_t state = seed;
    for (size_t i = 0; i < tensor->count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U; /* Knuth's generator */
        cli_tensor_set_bits(tensor, i, random_element(tensor->dtype, (uint32_t)(state >> 32)));
    }
}
