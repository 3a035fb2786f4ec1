#include "backend/cpu/interpreter/space.h"

#include "base/sizes.h"

#include <stdlib.h>

/* The widest patches that leave room for enough rows. */
enum { TRANSPOSING_COLS = 32, HOISTING_COLS = 128, REDUCING_COLS = 256 };
/* A patch with fewer points spends its time on dispatch. */
enum { FEW_POINTS = 128 };

/* Walks the tensors that are read at the point, from a `*position` of 0. */
static const ig_tensor *next_load(const ig_space_users *users, int *position)
{
    int first_count = users->prologue.program->count;
    while (*position < first_count + users->epilogue.program->count) {
        int i = (*position)++;
        ig_bound_program bound = i < first_count ? users->prologue : users->epilogue;
        if (i >= first_count) i -= first_count;
        if (bound.program->instrs[i].instr.op == IG_LOAD) return &bound.bindings[i].tensor;
    }
    return NULL;
}

static bool continues(const ig_tensor *tensor, const ig_space_axis *inner, int outer)
{
    return ig_stride_on(tensor, outer) == ig_stride_on(tensor, inner->axis) * inner->size;
}

static bool can_merge(const ig_space_users *users, const ig_space_axis *inner,
                      const ig_space_axis *outer)
{
    unsigned read = users->prologue.program->coord_axes | users->epilogue.program->coord_axes;
    if (inner->reduced != outer->reduced || (read >> inner->axis & 1) || (read >> outer->axis & 1))
        return false;
    int position = 0;
    for (const ig_tensor *t = users->output; t; t = next_load(users, &position))
        if (!continues(t, inner, outer->axis)) return false;
    return true;
}

/* Leaves the axes before `first` alone. */
static void merge_axes(ig_space *space, const ig_space_users *users, int first)
{
    int kept = first;
    for (int i = first; i < space->rank; i++) {
        ig_space_axis axis = space->axes[i];
        if (axis.size == 1) continue;
        if (kept > first && can_merge(users, &space->axes[kept - 1], &axis)) {
            space->axes[kept - 1].size *= axis.size;
        } else {
            space->axes[kept++] = axis;
        }
    }
    while (kept < 2) space->axes[kept++] = (ig_space_axis){IG_NO_AXIS, 1, 1, false};
    space->rank = kept;
    space->cols = 0;
    space->rows = 1;
}

/* The tensor with the most distinct elements, whose order in memory is the one to follow. */
static const ig_tensor *leading_tensor(const ig_space_users *users)
{
    const ig_tensor *leader = users->output;
    double most = 0;
    int position = 0;
    for (const ig_tensor *t = users->output; t; t = next_load(users, &position)) {
        double elements = 1;
        for (int axis = 0; axis < t->rank; axis++)
            if (t->strides[axis]) elements *= (double)t->dims[axis];
        if (elements > most) leader = t, most = elements;
    }
    return leader;
}

static uint64_t distance_along(const ig_tensor *tensor, int axis)
{
    int64_t stride = ig_stride_on(tensor, axis);
    return stride ? (uint64_t)llabs(stride) : UINT64_MAX;
}

static void sort_axes(ig_space *space, const ig_tensor *leader)
{
    for (int i = 1; i < space->rank; i++) {
        ig_space_axis moved = space->axes[i];
        uint64_t distance = distance_along(leader, moved.axis);
        int at = i;
        for (; at > 0 && distance < distance_along(leader, space->axes[at - 1].axis); at--)
            space->axes[at] = space->axes[at - 1];
        space->axes[at] = moved;
    }
}

/* Where a tensor is adjacent along another axis than the columns', that axis; or 0. */
static int transposed_axis(const ig_space *space, const ig_space_users *users)
{
    int position = 0;
    for (const ig_tensor *t = next_load(users, &position); t; t = next_load(users, &position)) {
        if (llabs(ig_stride_on(t, space->axes[0].axis)) <= 1) continue;
        for (int i = 1; i < space->rank; i++)
            if (distance_along(t, space->axes[i].axis) == 1) return i;
    }
    return 0;
}

static void choose_patch(ig_space *space, const ig_space_users *users)
{
    ig_space_axis *axes = space->axes;
    int64_t widest = users->prologue.program->count ? REDUCING_COLS : IG_PATCH_POINTS;
    if (users->prologue.program->coord_axes || users->epilogue.program->coord_axes)
        widest = HOISTING_COLS;
    int transposed = transposed_axis(space, users);
    if (transposed) space->rows = transposed, widest = TRANSPOSING_COLS;
    for (int i = 1; i < space->rank && axes[0].size * axes[space->rows].size < FEW_POINTS; i++)
        if (axes[i].size > axes[space->rows].size) space->rows = i;
    if (axes[0].size < IG_SHORT_ROW && axes[space->rows].size > axes[0].size) {
        space->cols = space->rows;
        space->rows = 0;
        widest = IG_PATCH_POINTS / IG_SHORT_ROW;
    }

    ig_space_axis *rows = &axes[space->rows], *cols = &axes[space->cols];
    /* Rather a wider patch than a sliver beside it. */
    int64_t narrowest =
        ig_max(1, cols->size < ig_min(2 * widest, IG_PATCH_POINTS) ? cols->size : widest);
    rows->step = ig_max(1, ig_min(rows->size, IG_PATCH_POINTS / narrowest));
    int64_t room = IG_PATCH_POINTS / rows->step;
    cols->step = cols->size <= room ? ig_max(1, cols->size) : room & ~INT64_C(15);
}

ig_space ig_space_for(const ig_space_users *users, const int64_t *extents, int extent_count)
{
    const ig_tensor *output = users->output;
    ig_space space = {0};
    for (int axis = output->rank + extent_count - 1; axis >= 0; axis--) {
        bool reduced = axis >= output->rank;
        int64_t size = reduced ? extents[axis - output->rank] : output->dims[axis];
        space.axes[space.rank++] = (ig_space_axis){axis, size, 1, reduced};
    }
    sort_axes(&space, leading_tensor(users));
    merge_axes(&space, users, 0);
    choose_patch(&space, users);
    return space;
}

ig_space ig_space_as_matrix(const ig_space_users *users, int col_axis)
{
    const ig_tensor *output = users->output;
    ig_space space = {.axes = {{col_axis, output->dims[col_axis], 1, false}}, .rank = 1};
    for (int axis = output->rank - 1; axis >= 0; axis--)
        if (axis != col_axis)
            space.axes[space.rank++] = (ig_space_axis){axis, output->dims[axis], 1, false};
    merge_axes(&space, users, 1);
    return space;
}

int64_t ig_patch_count(const ig_space *space, bool reduced)
{
    int64_t count = 1;
    for (int i = 0; i < space->rank; i++)
        if (space->axes[i].reduced == reduced)
            count *= ig_ceil_div(space->axes[i].size, space->axes[i].step);
    return count;
}

void ig_locate_patch(const ig_space *space, bool reduced, int64_t index, ig_patch *patch)
{
    patch->row_axis = space->axes[space->rows].axis;
    patch->col_axis = space->axes[space->cols].axis;
    for (int i = 0; i < space->rank; i++) {
        const ig_space_axis *axis = &space->axes[i];
        if (axis->reduced != reduced) continue;
        int64_t count = ig_ceil_div(axis->size, axis->step), first = index % count * axis->step;
        index /= count;
        patch->origin[axis->axis] = first;
        if (i == space->rows) patch->size.rows = ig_min(axis->step, axis->size - first);
        if (i == space->cols) patch->size.cols = ig_min(axis->step, axis->size - first);
    }
}
