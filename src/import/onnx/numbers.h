/* Elements that are known at import: constants, and exact ratios of symbolic dimensions.
 *
 * A size is taken to survive a cast to INT32 or to a float type, and arithmetic on floats with
 * short binary fractions such as 0.75 to be exact. That is what an exporter means by it. */
#ifndef IG_IMPORT_ONNX_NUMBERS_H
#define IG_IMPORT_ONNX_NUMBERS_H

#include "base/dtype.h"
#include "graph/scalar.h"

typedef enum { IG_NUMBER_UNKNOWN, IG_NUMBER_CONSTANT, IG_NUMBER_RATIO } ig_number_kind;

typedef struct {
    ig_number_kind kind;
    ig_scalar constant;
    ig_dim over, under;     /* `under` is IG_ONE in an integer or a bool, and never negative */
    ingot_dtype rounded_to; /* the element is the ratio rounded to this type, if there is one */
} ig_number;

ig_number ig_number_of_scalar(ig_scalar constant);
ig_number ig_number_of_dim(ig_dims *pool, ingot_dtype type, ig_dim dim);
/* As ig_scalar_apply. Unknown where a ratio cannot stand for the result. */
ig_number ig_number_apply(ig_dims *pool, ig_scalar_op op, ingot_dtype type, ingot_dtype arg_type,
                          const ig_number *args, int count);

/* 1 or 0. */
ig_dim ig_dim_less(ig_dims *pool, ig_dim a, ig_dim b);
ig_dim ig_dim_equal(ig_dims *pool, ig_dim a, ig_dim b);

#endif
