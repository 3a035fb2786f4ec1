/* The graphs whose every tactic the harness checks. */
#ifndef HARNESS_CASES_H
#define HARNESS_CASES_H

#include "harness/kit.h"

enum {
    /* Precisions. A device with none of a case's runs it in FP32. Each kind of epilogue in each
     * precision costs a compilation for each tile, so those that are not about types have few. */
    FP32 = 1 << 0,
    TF32 = 1 << 1,
    FP16 = 1 << 2,
    BF16 = 1 << 3,
    INT8 = 1 << 4, /* left out where the device has no integer kernels */
    EVERY = FP32 | TF32 | FP16 | BF16,
    SMALL = 1 << 5, /* in the short set */
    HEAVY = 1 << 6, /* slow in the reference: only static, and only step by step */
    EXACT = 1 << 7  /* its convolutions are tried on whole numbers, whose sums no rounding moves */
};

/* The first member of each table's own struct. */
typedef struct test_case {
    const char *name;
    unsigned flags;
    void (*build)(kit *k, const struct test_case *self);
} test_case;

typedef struct {
    const void *first;
    size_t count, stride;
} case_table;

#define CASE_TABLE(array)                                                                          \
    {                                                                                              \
        array, IG_COUNT(array), sizeof(array)[0]                                                   \
    }

extern const case_table conv_cases, fusion_cases, matmul_cases, integer_cases;
extern const case_table scalar_cases, movement_cases, reduce_cases;
extern const case_table pool_cases, pad_cases, resize_cases, row_cases, attention_cases,
    vision_cases, irregular_cases;

#endif
