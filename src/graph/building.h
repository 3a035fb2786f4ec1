/* What the files of the builder share. */
#ifndef IG_GRAPH_BUILDING_H
#define IG_GRAPH_BUILDING_H

#include "graph/attributes.h"
#include "graph/expr.h"
#include "graph/phrase.h"

/* Copies into the graph's memory. NULL, and the builder fails, when there is none. */
void *ig_builder_copy(ig_builder *b, const void *items, size_t count, size_t size);
const char *ig_builder_string(ig_builder *b, const char *text);
/* Appends `item` to the growing array whose pointer is at `array`. */
bool ig_builder_append(ig_builder *b, void *array, int *count, const void *item, size_t size);
#define IG_APPEND(b, array, count, item)                                                           \
    ig_builder_append(b, &(array), &(count), &(item), sizeof(item))

bool ig_add_source(ig_builder *b, const char *name, const char *op_type);
/* As ig_inherit without the guards, so the pools may differ. */
void ig_inherit_labels(ig_builder *b, const ig_graph *from);
/* Makes an input node's result the graph's next input. */
void ig_name_input(ig_builder *b, const char *name, ig_value *value);
/* A deep copy, kept whether or not it can be decided. */
void ig_append_guard(ig_builder *b, const ig_guard *guard);
/* Fails with "problem: [shape] and [shape]"; `second` may be NULL. */
ig_value *ig_fail_on_shapes(ig_builder *b, const char *problem, const ig_type *first,
                            const ig_type *second);
/* False, and the builder fails, for a rank or an axis out of range. */
bool ig_check_rank(ig_builder *b, int rank);
bool ig_check_axis(ig_builder *b, const ig_value *x, int axis);
/* The same, unless both can be held in one type of register. */
bool ig_check_same_register(ig_builder *b, const ig_value *x, const ig_value *y);

ig_value *ig_new_value(ig_builder *b, const ig_type *type, ig_node *node, bool varies);
/* As ig_begin_region, with a symbol that is in the pool already. */
ig_region *ig_open_region(ig_builder *b, ig_dim entered);
/* A node of one operand and one result. */
ig_value *ig_emit_on(ig_builder *b, const ig_node *prototype, ig_value *x, const ig_type *type);
/* A node of one result whose epilogue is the accumulator alone. */
ig_value *ig_emit_accumulated(ig_builder *b, const ig_node *prototype, const ig_type *type,
                              ig_formula prologue);
ig_type ig_type_of(ingot_dtype dtype, int rank, const ig_dim *dims);
/* The view in which each of `rank` axes is its own source. */
ig_view ig_identity_view(int rank);

/* What a guard says when it fails. */
typedef struct {
    const char *problem;
    const ig_type *first, *second;
} ig_complaint;

/* x with exactly these handles for its sizes, guarding that the values are equal. */
ig_value *ig_coerce(ig_builder *b, ig_value *x, const ig_dim *dims, ig_complaint complaint);
/* Widens `common` to what it and `other` broadcast to, if they do. */
void ig_widen_shape(ig_dims *pool, ig_type *common, const ig_type *other);
ig_value *ig_broadcast_or_complain(ig_builder *b, ig_value *x, const ig_type *target,
                                   ig_complaint complaint);

#endif
