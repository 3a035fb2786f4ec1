/* Index arithmetic for programs that FETCH. Indices are INT32, which GPUs are quick at. */
#ifndef IG_PASSES_INDEXING_H
#define IG_PASSES_INDEXING_H

#include "graph/expr.h"

/* A size or an offset as an index, guarded to leave room for sums. */
ig_reg ig_index_of(ig_expr *e, ig_dim dim);
/* The point's first type->rank coordinates. */
void ig_index_point(ig_expr *e, const ig_type *type, ig_reg *coords);
/* Takes the least significant digit, in this base, off *number. */
ig_reg ig_index_digit(ig_expr *e, ig_reg *number, int64_t base);
/* `inside` and 0 <= index < size. */
ig_reg ig_index_inside(ig_expr *e, ig_reg inside, ig_reg index, ig_dim size);
/* The input coordinate that a tap reads for an output coordinate, on a spatial axis. */
ig_reg ig_index_tap(ig_expr *e, const ig_window *window, int spatial, ig_reg output, ig_reg tap);
ig_reg ig_true(ig_expr *e);
/* x at the indices where `inside`, else 0. */
ig_reg ig_fetch_or_zero(ig_expr *e, ig_value *x, const ig_reg *indices, ig_reg inside);
int64_t ig_tap_count(const ig_window *window);

#endif
