/* The ops whose elements cannot be computed one by one. Each takes every dtype that its meaning
 * allows, in one fixed rank. Their indices are INT32, so no axis may be longer than that counts. */
#ifndef IG_GRAPH_IRREGULAR_H
#define IG_GRAPH_IRREGULAR_H

#include "graph/builder.h"

/* x [M, C], with row u of `updates` [U, C] folded into row rows[u], in the order of u. An update
 * whose row is not from 0 to M - 1 is dropped. Bools take only MAX and MIN. */
ig_value *ig_scatter_fold(ig_builder *b, ig_reduce_kind kind, ig_value *x, ig_value *rows,
                          ig_value *updates);
/* The same, but a row is replaced, so the last update of it wins. */
ig_value *ig_scatter(ig_builder *b, ig_value *x, ig_value *rows, ig_value *updates);
/* The running SUM or PRODUCT of x [A, N, C] along N, each element included in its own. */
ig_value *ig_prefix(ig_builder *b, ig_reduce_kind kind, ig_value *x);
/* For x [A, N, D], the indices [A, k] of the first k in order of each N tuples of D elements. Equal
 * tuples keep their order, the two zeroes are equal, and all NaNs are one value above infinity. */
ig_value *ig_sort(ig_builder *b, ig_value *x, ig_dim k, bool descending);
/* The indices [N] at which the bools [N] are true, ascending, and then -1s. The node's second
 * result is their number, an INT64 scalar. */
ig_value *ig_compact(ig_builder *b, ig_value *mask);

bool ig_is_irregular_op(ig_op op);
/* What is wrong with a node of one of these ops, or NULL. */
const char *ig_irregular_problem(const ig_dims *pool, const ig_node *node);

/* The bits below a float's exponent; 0 for any other dtype. */
int ig_fraction_bits(ingot_dtype dtype);

#endif
