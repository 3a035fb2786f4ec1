/* Sigmoids and positive scales keep the order of scores, so they can wait until a choice is made.
 */
#ifndef IG_IMPORT_RISING_H
#define IG_IMPORT_RISING_H

#include "graph/expr.h"

enum { IG_MAX_RISING_STEPS = 8 };

typedef struct {
    struct {
        ig_scalar_op op;
        double constant;
    } steps[IG_MAX_RISING_STEPS];
    int count;
} ig_rising;

/* What x is before the function that this finds, which may have no steps. */
ig_value *ig_peel_rising(ig_builder *b, ig_value *x, ig_rising *f);
ig_reg ig_apply_rising(ig_expr *e, const ig_rising *f, ig_reg x);
/* The largest value that the function does not take above the threshold. */
float ig_threshold_before(const ig_rising *f, float threshold);

#endif
