#include "passes/strides.h"

#include "base/sizes.h"
#include "passes/views.h"

static ig_place without_unit_strides(ig_place place, const ig_type *type)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] == IG_ONE) place.strides[axis] = IG_ZERO;
    return place;
}

static int64_t aligned_elements(const ig_type *type, int alignment)
{
    return ig_ceil_div(alignment, (int64_t)ingot_dtype_size(type->dtype));
}

ig_place ig_place_whole(ig_dims *pool, const ig_type *type, const ig_layout *layout, int alignment,
                        ig_dim *bytes)
{
    int order[INGOT_MAX_RANK];
    ig_layout_order(layout, type->rank, order);
    int64_t multiple = layout->padded ? aligned_elements(type, alignment) : 1;
    ig_place place = {0};
    ig_dim stride = IG_ONE;
    for (int i = 0; i < type->rank; i++) {
        place.strides[order[i]] = stride;
        stride = ig_dim_mul(pool, stride, type->dims[order[i]]);
        if (i == 0)
            stride = ig_dim_affine(pool, ig_dim_ceil_div(pool, stride, multiple), multiple, 0);
    }
    *bytes = ig_dim_affine(pool, stride, (int64_t)ingot_dtype_size(type->dtype), 0);
    return without_unit_strides(place, type);
}

ig_place ig_place_of_view(ig_dims *pool, const ig_node *view, const ig_place *source)
{
    ig_place place = {source->buffer, source->offset, {0}};
    for (int axis = 0; axis < view->inputs[0]->type.rank; axis++)
        place.offset = ig_dim_add(pool, place.offset,
                                  ig_dim_mul(pool, view->view.start[axis], source->strides[axis]));
    for (int axis = 0; axis < view->outputs[0]->type.rank; axis++)
        if (view->view.source[axis] >= 0)
            place.strides[axis] =
                ig_dim_mul(pool, view->view.step[axis], source->strides[view->view.source[axis]]);
    return without_unit_strides(place, &view->outputs[0]->type);
}

/* The result axes that walk one source axis must count through it as the digits of a number do. */
static bool stride_under_view(ig_dims *pool, const ig_node *view, const ig_place *result,
                              int source, unsigned *unmatched, ig_dim *stride)
{
    const ig_type *type = &view->outputs[0]->type;
    ig_dim covered = IG_ONE;
    *stride = IG_ZERO;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!(*unmatched >> axis & 1) || view->view.source[axis] != source ||
            view->view.step[axis] != covered)
            continue;
        if (covered == IG_ONE) *stride = result->strides[axis];
        if (result->strides[axis] != ig_dim_mul(pool, *stride, covered)) return false;
        covered = ig_dim_mul(pool, covered, type->dims[axis]);
        *unmatched &= ~(1u << axis);
        axis = -1;
    }
    return view->view.start[source] == IG_ZERO && covered == view->inputs[0]->type.dims[source];
}

bool ig_place_under_view(ig_dims *pool, const ig_node *view, const ig_place *result,
                         ig_place *source)
{
    unsigned unmatched = 0;
    for (int axis = 0; axis < view->outputs[0]->type.rank; axis++)
        if (view->outputs[0]->type.dims[axis] != IG_ONE) unmatched |= 1u << axis;
    *source = (ig_place){result->buffer, result->offset, {0}};
    for (int axis = 0; axis < view->inputs[0]->type.rank; axis++)
        if (!stride_under_view(pool, view, result, axis, &unmatched, &source->strides[axis]))
            return false;
    return unmatched == 0;
}

bool ig_place_reshaped(ig_dims *pool, const ig_type *from, const ig_place *place, const ig_type *to,
                       ig_place *out)
{
    ig_axis_runs runs = ig_match_axes(pool, from, to);
    ig_place result = {place->buffer, place->offset, {0}};
    for (int run = 0; run < runs.count; run++) {
        ig_dim stride = IG_ZERO, covered = IG_ONE;
        for (int i = runs.from_end[run] - 1; i >= (run ? runs.from_end[run - 1] : 0); i--) {
            if (from->dims[i] == IG_ONE) continue;
            if (covered == IG_ONE) stride = place->strides[i];
            if (place->strides[i] != ig_dim_mul(pool, stride, covered)) return false;
            covered = ig_dim_mul(pool, covered, from->dims[i]);
        }
        if (covered == IG_ONE) stride = IG_ONE;
        for (int j = runs.to_end[run] - 1; j >= (run ? runs.to_end[run - 1] : 0); j--) {
            result.strides[j] = stride;
            stride = ig_dim_mul(pool, stride, to->dims[j]);
        }
    }
    *out = without_unit_strides(result, to);
    return true;
}

ig_place ig_place_of_part(ig_dims *pool, const ig_place *whole, const ig_type *part, int axis,
                          ig_dim start)
{
    ig_place place = *whole;
    place.offset = ig_dim_add(pool, whole->offset, ig_dim_mul(pool, start, whole->strides[axis]));
    return without_unit_strides(place, part);
}

bool ig_lies_in_rows(const ig_dims *pool, const ig_type *type, const ig_place *place, int row_axis,
                     int alignment)
{
    int64_t multiple = aligned_elements(type, alignment);
    for (int axis = 0; axis < type->rank; axis++) {
        ig_dim stride = place->strides[axis];
        if (type->dims[axis] == IG_ONE) continue;
        /* A size is never negative, though the bounds of its formula may not show it. */
        bool forwards = ig_dim_high(pool, stride) > 0;
        if (axis == row_axis ? stride != IG_ONE
                             : !forwards || !ig_dim_is_multiple(pool, stride, multiple))
            return false;
    }
    return ig_dim_is_multiple(pool, place->offset, multiple);
}
