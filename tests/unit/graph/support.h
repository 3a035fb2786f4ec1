/* A builder for each test, and short ways to make values and to check what they evaluate to. */
#ifndef IG_TESTS_GRAPH_SUPPORT_H
#define IG_TESTS_GRAPH_SUPPORT_H

#include "graph/control.h"
#include "graph/evaluate.h"
#include "graph/expr.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The state of a GRAPH_TEST is an ig_builder on an empty graph. */
int open_builder(void **state);
int close_builder(void **state);
#define GRAPH_TEST(test) cmocka_unit_test_setup_teardown(test, open_builder, close_builder)
/* Starts again on a new graph. */
void reset(ig_builder *b);

/* From text such as "N 3 8": a name is a symbol in [1, 4096], the same one each time. */
ig_type type_of(ig_builder *b, ingot_dtype dtype, const char *shape);
ig_dim dim_of(ig_builder *b, const char *size);
ig_value *input_of(ig_builder *b, const char *name, const char *shape);
/* `elements` is text such as "1 2.5 -inf"; NULL counts 0, 1, 2... */
ig_value *typed_const(ig_builder *b, ingot_dtype dtype, const char *shape, const char *elements);
ig_value *const_of(ig_builder *b, const char *shape, const char *elements);
/* The same on each axis. */
ig_window window_of(ig_builder *b, int rank, int64_t taps, int64_t stride, int64_t before,
                    int64_t after);

void expect_dim(const ig_dims *pool, ig_dim dim, const char *text);
void expect_shape(ig_builder *b, const ig_value *x, const char *text);
void expect_tensor(const ig_tensor *tensor, const char *elements);
/* Verifies the graph, folds x and compares. */
void expect_folds(ig_builder *b, ig_value *x, const char *shape, const char *elements);
void expect_valid(ig_builder *b);
void expect_contains(const char *text, const char *part);
/* That the builder has failed with this in its message; then resets it. */
void expect_failure(ig_builder *b, const char *part);

/* Below `limit`, from a sequence that the seed fixes. */
int64_t random_below(uint64_t *seed, int64_t limit);
/* Adds every op, on inputs "x" [N, 2, H, 4] and "y" [M]. */
void build_every_op(ig_builder *b);

#endif
