#include "import/onnx/tensorrt/tensorrt.h"

#include <inttypes.h>
#include <string.h>

int ig_trt_list(ig_lowering *op, const char *name, double **numbers)
{
    const ig_onnx_attribute *found = op->node->attributes, *end = found + op->node->attribute_count;
    while (found != end && strcmp(found->name, name) != 0) found++;
    if (found == end) return 0;
    ig_onnx_ignore(op, name);
    int count = found->type == IG_ONNX_INT || found->type == IG_ONNX_FLOAT ? 1
                : found->type == IG_ONNX_INTS                              ? found->integer_count
                : found->type == IG_ONNX_FLOATS                            ? found->real_count
                                                                           : 0;
    if (!count) IG_INVALID(op, "attribute '%s' must hold numbers", name);
    if (!count || !(*numbers = ig_onnx_alloc(op, (size_t)count, sizeof **numbers))) return 0;
    for (int i = 0; i < count; i++) {
        (*numbers)[i] = found->type == IG_ONNX_INT     ? (double)found->integer
                        : found->type == IG_ONNX_FLOAT ? found->real
                        : found->type == IG_ONNX_INTS  ? (double)found->integers[i]
                                                       : found->reals[i];
        if (isnan((*numbers)[i])) IG_INVALID(op, "attribute '%s' is not a number", name);
    }
    return ig_builder_ok(op->b) ? count : 0;
}

static double number_of(ig_lowering *op, const char *name, double otherwise)
{
    double *numbers;
    int count = ig_trt_list(op, name, &numbers);
    if (count > 1) IG_INVALID(op, "attribute '%s' must be one number", name);
    if (!count && isnan(otherwise)) IG_INVALID(op, "attribute '%s' is missing", name);
    return count ? numbers[0] : otherwise;
}

float ig_trt_real(ig_lowering *op, const char *name, double otherwise)
{
    return (float)number_of(op, name, otherwise);
}

int64_t ig_trt_whole(ig_lowering *op, const char *name, double otherwise, int64_t least,
                     int64_t most)
{
    double number = number_of(op, name, otherwise);
    if (number == floor(number) && number >= (double)least && number <= (double)most)
        return (int64_t)number;
    IG_INVALID(op, "attribute '%s' is %g, but must be a whole number from %" PRId64 " to %" PRId64,
               name, number, least, most);
    return least;
}

bool ig_trt_flag(ig_lowering *op, const char *name, bool otherwise)
{
    return ig_trt_whole(op, name, otherwise, 0, 1);
}
