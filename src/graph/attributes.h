/* What the builder, verifier, dump and file format all need to know about attributes and types. */
#ifndef IG_GRAPH_ATTRIBUTES_H
#define IG_GRAPH_ATTRIBUTES_H

#include "graph/graph.h"

/* The names of an enum's values. Files store them, so a name never changes. */
typedef struct {
    const char *const *names;
    int count;
} ig_enum;

extern const ig_enum ig_op_names, ig_scalar_op_names, ig_reduce_kind_names, ig_pool_kind_names,
    ig_pad_mode_names, ig_resize_mode_names, ig_resize_mapping_names, ig_resize_rounding_names,
    ig_guard_kind_names, ig_buffer_kind_names;

bool ig_enum_has(const ig_enum *names, int value);
const char *ig_enum_name(const ig_enum *names, int value);

enum { IG_MAX_ATTRIBUTE_DIMS = 2 * INGOT_MAX_RANK };
/* Points at each dimension in the node's attributes, unused ones too, and returns their number.
 * Those of programs and of a node's contents are not among them. */
int ig_attribute_dims(ig_node *node, ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS]);

/* The latest of `stage` and the stages of the dimensions. */
ig_dim ig_latest_stage(const ig_dims *pool, ig_dim stage, const ig_dim *dims, size_t count);
/* The latest stage of any dimension in the node, its results and its programs. */
ig_dim ig_node_stage(const ig_dims *pool, ig_node *node);

/* False for a negative size, or if the bytes or the strides come near overflowing. */
bool ig_shape_bytes(const ingot_shape *shape, ingot_dtype dtype, size_t *bytes);
/* The elements of a valid static type; 0 for any other. */
size_t ig_static_count(const ig_dims *pool, const ig_type *type);
bool ig_same_type(const ig_type *a, const ig_type *b);
bool ig_is_scalar_of(const ig_value *value, ingot_dtype dtype);
/* Whether each size is a constant or a plain symbol. */
bool ig_suits_input(const ig_dims *pool, const ig_type *type);
bool ig_axes_fit(unsigned axes, int rank);
/* A resize, or a pad that is not with a constant: each result is made of its input's elements. */
bool ig_repeats_elements(const ig_node *node);
/* One group, one tap and no padding, at any stride. */
bool ig_is_pointwise(const ig_conv *conv);

/* The least and the greatest index that a start and some strided axes reach. */
typedef struct {
    int64_t low, high;
    bool overflowed;
} ig_reach;

ig_reach ig_reach_from(int64_t start);
/* For a size > 0. */
void ig_extend_reach(ig_reach *reach, int64_t size, int64_t step);
bool ig_reach_is_within(ig_reach reach, int64_t size);

/* Each says what is wrong whatever the symbols' values, or gives NULL. */
const char *ig_type_problem(const ig_dims *pool, const ig_type *type);
const char *ig_window_problem(const ig_dims *pool, const ig_window *window, const ig_type *x);
const char *ig_resize_problem(const ig_resize *resize, const ig_type *x);

#endif
