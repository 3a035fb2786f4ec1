/* The values that a tensor takes, in fixed memory, and the range that suits them. */
#ifndef IG_ENGINE_ACCURACY_HISTOGRAM_H
#define IG_ENGINE_ACCURACY_HISTOGRAM_H

#include "ingot/calibration.h"

#define IG_HISTOGRAM_BINS 4096

/* Start from zeroes. Exact zeroes are left out, since every range holds them exactly. */
typedef struct {
    float least, most;                     /* 0 lies between */
    double reach;                          /* of the bins; it doubles as needed */
    uint64_t counts[2][IG_HISTOGRAM_BINS]; /* by magnitude: positive values, negative ones */
} ig_histogram;

/* False, with nothing added, if a value is not finite. */
bool ig_histogram_add(ig_histogram *histogram, const float *values, size_t count);
void ig_histogram_range(const ig_histogram *histogram, ingot_calibration_method method, float *low,
                        float *high);

#endif
