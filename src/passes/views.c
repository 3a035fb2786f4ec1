#include "passes/views.h"

#include <stdlib.h>

ig_shaped_view ig_shaped_view_of(const ig_node *view)
{
    return (ig_shaped_view){view->view, view->outputs[0]->type};
}

ig_shaped_view ig_whole_view(const ig_type *type)
{
    ig_shaped_view identity = {.type = *type};
    for (int axis = 0; axis < type->rank; axis++) {
        identity.view.source[axis] = axis;
        identity.view.step[axis] = IG_ONE;
    }
    return identity;
}

ig_value *ig_apply_view(ig_builder *b, ig_value *x, const ig_shaped_view *view)
{
    return ig_view_of(b, x, &view->view, view->type.rank, view->type.dims);
}

bool ig_invert_view(const ig_node *view, ig_shaped_view *inverse)
{
    const ig_type *from = &view->inputs[0]->type, *to = &view->outputs[0]->type;
    *inverse = (ig_shaped_view){.type = *from};
    for (int axis = 0; axis < from->rank; axis++) inverse->view.source[axis] = -1;
    for (int axis = 0; axis < to->rank; axis++) {
        if (to->dims[axis] == IG_ONE) continue;
        int source = view->view.source[axis];
        if (source < 0 || view->view.step[axis] != IG_ONE || from->dims[source] != to->dims[axis] ||
            inverse->view.source[source] >= 0)
            return false;
        inverse->view.source[source] = axis;
        inverse->view.step[source] = IG_ONE;
    }
    for (int axis = 0; axis < from->rank; axis++)
        if (view->view.start[axis] != IG_ZERO ||
            (inverse->view.source[axis] < 0 && from->dims[axis] != IG_ONE))
            return false;
    return true;
}

/* Whether one step of `outer` goes past all that `inner` covers. */
static bool steps_over(const ig_dims *pool, const ig_node *view, int outer, int inner)
{
    int64_t outer_step, inner_step, size;
    return ig_dim_is_const(pool, view->view.step[outer], &outer_step) &&
           ig_dim_is_const(pool, view->view.step[inner], &inner_step) &&
           ig_dim_is_const(pool, view->outputs[0]->type.dims[inner], &size) && inner_step != 0 &&
           llabs(outer_step / inner_step) >= size;
}

bool ig_view_may_repeat(const ig_dims *pool, const ig_node *view)
{
    const ig_type *to = &view->outputs[0]->type;
    for (int axis = 0; axis < to->rank; axis++) {
        if (to->dims[axis] == IG_ONE) continue;
        if (view->view.source[axis] < 0 || !ig_dim_const_or(pool, view->view.step[axis], 0))
            return true;
        for (int other = 0; other < axis; other++)
            if (view->view.source[other] == view->view.source[axis] &&
                !steps_over(pool, view, other, axis) && !steps_over(pool, view, axis, other))
                return true;
    }
    return false;
}

bool ig_is_uniform_along(const ig_value *value, int axis)
{
    const ig_node *view = ig_made_by(value, IG_OP_VIEW);
    return value->type.dims[axis] == IG_ONE || (view && view->view.step[axis] == IG_ZERO);
}

const ig_value *ig_behind_views(const ig_value *x)
{
    while (ig_made_by(x, IG_OP_VIEW) || ig_made_by(x, IG_OP_RESHAPE)) x = x->node->inputs[0];
    return x;
}

const ig_node *ig_const_behind(const ig_value *value)
{
    const ig_node *view = ig_made_by(value, IG_OP_VIEW);
    return ig_made_by(view ? view->inputs[0] : value, IG_OP_CONST);
}

ig_axis_runs ig_match_axes(ig_dims *pool, const ig_type *from, const ig_type *to)
{
    ig_axis_runs runs = {0};
    int from_done = 0, to_done = 0;
    for (int i = 1; i < from->rank; i++) {
        ig_dim held = ig_dim_product(pool, from->dims + from_done, i - from_done);
        for (int j = to_done + 1; j < to->rank; j++) {
            if (held != ig_dim_product(pool, to->dims + to_done, j - to_done)) continue;
            runs.from_end[runs.count] = from_done = i;
            runs.to_end[runs.count++] = to_done = j;
            break;
        }
    }
    runs.from_end[runs.count] = from->rank;
    runs.to_end[runs.count++] = to->rank;
    return runs;
}
