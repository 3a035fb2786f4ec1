/* What only a run can decide: sizes that come from the data, branches and loops.
 *
 * Each such size is a local symbol (graph/dims.h). Build a node's operands before its regions. */
#ifndef IG_GRAPH_CONTROL_H
#define IG_GRAPH_CONTROL_H

#include "graph/builder.h"

/* A symbol for each element of an integer or bool tensor of fixed shape, clamped to [low, high].
 * A run waits for the device there. `name` is for messages. NULL on failure. */
const ig_dim *ig_read_sizes(ig_builder *b, ig_value *x, const char *name, int64_t low,
                            int64_t high);
/* Whether x is an integer or bool const or dims node of one element, and then its value. A
 * condition or a trip limit of that kind costs no wait. */
bool ig_is_known_size(ig_dims *pool, const ig_value *x, ig_dim *size);

/* New nodes and guards go into the region until it ends. */
ig_region *ig_begin_region(ig_builder *b);
ig_value *ig_region_argument(ig_builder *b, const ig_type *type);
void ig_end_region(ig_builder *b, ig_value *const *results, int count);
/* Drops the latest region, ended or not, with its guards, and forgets the builder's error, which
 * it gives in `why` (may be NULL). The builder must have been sound when the region began. False,
 * and nothing changes, if memory or the pool has failed. */
bool ig_abandon_region(ig_builder *b, const ig_region *region, ingot_error *why);
/* A branch that ends any run that takes it, with this message. Its results suit those of `other`,
 * the branch beside it. */
ig_region *ig_failing_branch(ig_builder *b, const char *message, const ig_region *other);

/* The regions' results agree in dtype and rank. A size in which they differ, or that is made
 * within them, becomes a new symbol. Returns the first result; the others are in its node. */
ig_value *ig_if(ig_builder *b, ig_value *condition, ig_region *then, ig_region *otherwise);
/* The body takes the INT64 trip number and the carried values. It gives a bool that says whether
 * to go on, their next values, and then any values to stack.
 *
 * Where a carried value's size changes, the argument has a local symbol of its own there, made
 * after the region began. The loop gives the carried values' last states, then each stack, with
 * the trips as a new first axis. Returns the first result. */
ig_value *ig_loop(ig_builder *b, ig_value *limit, ig_value *start, ig_value *const *carried,
                  int count, ig_region *body);

bool ig_has_control(const ig_graph *graph);
/* The earliest symbol that a control node defines. */
ig_dim ig_first_symbol(const ig_node *node);
/* Whether a size of an argument or a result of this if or loop is a symbol that it defines. */
bool ig_defines_size(const ig_dims *pool, const ig_node *node, ig_dim size);
/* What is wrong with a control node, or NULL. */
const char *ig_control_problem(const ig_dims *pool, const ig_node *node);

#endif
