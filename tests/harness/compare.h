/* Element-by-element comparison with the reference's results. */
#ifndef HARNESS_COMPARE_H
#define HARNESS_COMPARE_H

#include "base/text.h"
#include "graph/tensor.h"

/* The reference's result, and how far from it another may be. */
typedef struct {
    ig_tensor tensor;
    const int64_t *offsets;
    int64_t count;
    double scale; /* errors are allowed in proportion to this plus the element's size */
} expectation;

/* In `sums`, an error follows the size of the terms rather than that of the result. */
expectation expect(const ig_tensor *wanted, bool sums, ig_arena *arena);
/* The relative error allowed to arithmetic in "fp32", "tf32", "fp16" or "bf16". */
double tolerance_of(const char *precision);
/* `got` is laid out as the expected tensor is. If they differ, says where in `problem`. */
bool matches(const expectation *wanted, const void *got, double tolerance, ig_text *problem);

#endif
