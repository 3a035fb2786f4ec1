/* Checking an engine against its own network in FP32 on the CPU, tensor by tensor. */
#ifndef INGOT_VERIFY_H
#define INGOT_VERIFY_H

#include "ingot/engine.h"
#include "ingot/samples.h"

typedef struct ingot_verification ingot_verification;

typedef enum {
    INGOT_TENSOR_AGREES = 0,
    INGOT_TENSOR_DRIFTS = 1,
    INGOT_TENSOR_OVERFLOWS = 2
} ingot_tensor_verdict;

typedef struct {
    const char *name;
    const char *made_by, *read_by; /* nodes; "" for an input's maker and an output's reader */
    double error;                  /* relative L2, over all samples; infinite for another shape */
    double least, most;            /* of the reference */
    ingot_tensor_verdict verdict;
} ingot_checked_tensor;

typedef struct {
    size_t tensor_count; /* the inputs of the products in the model's order, then the outputs */
    double tolerance;
    size_t first_fault; /* `tensor_count` if all agree */
    const char *advice; /* what went wrong there, and what to do; or "" */
} ingot_verification_info;

/* A `tolerance` of 0 is the usual one for the engine's precision. Of the options only the progress
 * counts. The engine must not be stripped. */
INGOT_API ingot_status ingot_engine_verify(const ingot_engine *engine, const ingot_samples *samples,
                                           double tolerance, const ingot_options *options,
                                           ingot_verification **out, ingot_error *error);
INGOT_API void ingot_verification_free(ingot_verification *verification);

INGOT_API const ingot_verification_info *
ingot_verification_get_info(const ingot_verification *verification);
/* NULL past the end. */
INGOT_API const ingot_checked_tensor *
ingot_verification_tensor(const ingot_verification *verification, size_t index);

#endif
