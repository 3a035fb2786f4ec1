/* A dimension unpacked into a sum of products, to do algebra on without adding to the pool. */
#ifndef IG_GRAPH_POLYNOMIAL_H
#define IG_GRAPH_POLYNOMIAL_H

#include "graph/dims_pool.h"

enum { IG_MAX_TERMS = 32, IG_MAX_DEGREE = 9 };

typedef struct {
    int64_t coefficient; /* never 0 or INT64_MIN */
    int degree;
    ig_dim factors[IG_MAX_DEGREE]; /* ascending */
} ig_term;

/* Start from zeroes, which is 0. */
typedef struct {
    bool too_large; /* it outgrew a limit, and means nothing */
    int count;
    ig_term terms[IG_MAX_TERMS]; /* by rising degree, so a constant is first */
} ig_polynomial;

/* Each adds to `p`: term * scale, dim * scale, and x * y. */
void ig_polynomial_add_term(ig_polynomial *p, const ig_term *term, int64_t scale);
void ig_polynomial_add_dim(ig_polynomial *p, const ig_dims *pool, ig_dim dim, int64_t scale);
void ig_polynomial_add_product(ig_polynomial *p, const ig_polynomial *x, const ig_polynomial *y);
void ig_polynomial_add_const(ig_polynomial *p, int64_t value);

/* Long division by a divisor other than 0. `dividend` is left as the remainder. */
void ig_polynomial_divide(ig_polynomial *dividend, const ig_polynomial *divisor,
                          ig_polynomial *quotient);
/* True only where it is certain. */
bool ig_polynomial_is_nonnegative(const ig_polynomial *p, const ig_dims *pool);
/* The handle of a polynomial that is not too large. */
ig_dim ig_polynomial_intern(const ig_polynomial *p, ig_dims *pool);

#endif
