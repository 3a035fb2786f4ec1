/* Questions about views and reshapes. */
#ifndef IG_PASSES_VIEWS_H
#define IG_PASSES_VIEWS_H

#include "graph/builder.h"

/* A view together with its result's shape. */
typedef struct {
    ig_view view;
    ig_type type;
} ig_shaped_view;

ig_shaped_view ig_shaped_view_of(const ig_node *view);
ig_shaped_view ig_whole_view(const ig_type *type);
ig_value *ig_apply_view(ig_builder *b, ig_value *x, const ig_shaped_view *view);

/* If the view only reorders axes, or adds and drops axes of size 1: the view that undoes it. */
bool ig_invert_view(const ig_node *view, ig_shaped_view *inverse);
/* False only where it is certain that no element of the source is read twice. */
bool ig_view_may_repeat(const ig_dims *pool, const ig_node *view);
/* Whether the value is the same all along the axis, because it is a broadcast or has size 1. */
bool ig_is_uniform_along(const ig_value *value, int axis);
/* The first value behind any views and reshapes. */
const ig_value *ig_behind_views(const ig_value *x);
/* The const node that the value is, or is a view of; else NULL. */
const ig_node *ig_const_behind(const ig_value *value);

/* The shortest runs of axes that hold the same elements on both sides of a reshape. Run i ends
 * before axis from_end[i] of one side and to_end[i] of the other. */
typedef struct {
    int count;
    int from_end[2 * INGOT_MAX_RANK], to_end[2 * INGOT_MAX_RANK];
} ig_axis_runs;

ig_axis_runs ig_match_axes(ig_dims *pool, const ig_type *from, const ig_type *to);

#endif
