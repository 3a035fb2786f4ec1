/* Nodes that move elements: views, reshapes, concatenation and padding. */
#include "graph/building.h"

ig_view ig_identity_view(int rank)
{
    ig_view view = {0};
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++) {
        view.source[axis] = axis < rank ? axis : -1;
        view.step[axis] = axis < rank ? IG_ONE : IG_ZERO;
    }
    return view;
}

static ig_view normalize(const ig_view *view, const ig_type *from, const ig_type *to)
{
    ig_view normal = ig_identity_view(0);
    for (int axis = 0; axis < from->rank; axis++) normal.start[axis] = view->start[axis];
    for (int axis = 0; axis < to->rank; axis++) {
        int source = view->source[axis];
        if (source < 0 || view->step[axis] == IG_ZERO || to->dims[axis] == IG_ONE ||
            from->dims[source] == IG_ONE)
            continue;
        normal.source[axis] = source;
        normal.step[axis] = view->step[axis];
    }
    return normal;
}

/* `outer`, which is normalized, applied to the result of `inner`. */
static ig_view compose(ig_dims *pool, const ig_view *outer, const ig_node *inner)
{
    ig_view whole = ig_identity_view(0);
    for (int axis = 0; axis < inner->inputs[0]->type.rank; axis++)
        whole.start[axis] = inner->view.start[axis];
    for (int middle = 0; middle < inner->outputs[0]->type.rank; middle++) {
        int source = inner->view.source[middle];
        if (source < 0) continue;
        ig_dim step = inner->view.step[middle];
        whole.start[source] =
            ig_dim_add(pool, whole.start[source], ig_dim_mul(pool, step, outer->start[middle]));
        for (int axis = 0; axis < INGOT_MAX_RANK; axis++) {
            if (outer->source[axis] != middle) continue;
            whole.source[axis] = source;
            whole.step[axis] = ig_dim_mul(pool, step, outer->step[axis]);
        }
    }
    return whole;
}

static bool changes_nothing(const ig_view *view, const ig_type *from, const ig_type *to)
{
    if (!ig_same_shape(from, to)) return false;
    for (int axis = 0; axis < to->rank; axis++) {
        bool in_place = view->source[axis] == axis && view->step[axis] == IG_ONE;
        if (view->start[axis] != IG_ZERO || !(in_place || to->dims[axis] == IG_ONE)) return false;
    }
    return true;
}

ig_value *ig_view_of(ig_builder *b, ig_value *x, const ig_view *view, int rank, const ig_dim *dims)
{
    if (!ig_check_rank(b, rank)) return &b->placeholder;
    for (int axis = 0; axis < rank; axis++)
        if (view->source[axis] != -1 && !ig_check_axis(b, x, view->source[axis]))
            return &b->placeholder;
    ig_type type = ig_type_of(x->type.dtype, rank, dims);
    ig_node node = {.op = IG_OP_VIEW, .view = normalize(view, &x->type, &type)};
    if (changes_nothing(&node.view, &x->type, &type)) return x;
    const ig_node *inner = ig_made_by(x, IG_OP_VIEW);
    if (inner) {
        x->bypassed = true;
        x = inner->inputs[0];
        ig_view whole = compose(b->dims, &node.view, inner);
        node.view = normalize(&whole, &x->type, &type);
        if (changes_nothing(&node.view, &x->type, &type)) return x;
    }
    return ig_emit_on(b, &node, x, &type);
}

ig_value *ig_transpose(ig_builder *b, ig_value *x, const int *order)
{
    ig_view view = ig_identity_view(x->type.rank);
    ig_dim dims[INGOT_MAX_RANK];
    unsigned seen = 0;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (!ig_check_axis(b, x, order[axis]) || order[axis] < 0) return &b->placeholder;
        if (seen >> order[axis] & 1)
            return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "axis %d is in the permutation twice",
                                   order[axis]);
        seen |= 1u << order[axis];
        view.source[axis] = order[axis];
        dims[axis] = x->type.dims[order[axis]];
    }
    return ig_view_of(b, x, &view, x->type.rank, dims);
}

ig_value *ig_swap_last_axes(ig_builder *b, ig_value *x)
{
    int order[INGOT_MAX_RANK] = {0}, rank = x->type.rank;
    for (int axis = 0; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return ig_transpose(b, x, order);
}

ig_value *ig_slice(ig_builder *b, ig_value *x, int axis, ig_dim start, ig_dim size, int64_t step)
{
    if (!ig_check_axis(b, x, axis)) return &b->placeholder;
    ig_view view = ig_identity_view(x->type.rank);
    ig_type type = x->type;
    view.start[axis] = start;
    view.step[axis] = ig_dim_const(b->dims, step);
    type.dims[axis] = size;
    return ig_view_of(b, x, &view, type.rank, type.dims);
}

ig_value *ig_coerce(ig_builder *b, ig_value *x, const ig_dim *dims, ig_complaint complaint)
{
    for (int axis = 0; axis < x->type.rank; axis++)
        ig_add_guard(b, IG_GUARD_EQUAL, x->type.dims[axis], dims[axis], complaint.problem,
                     complaint.first, complaint.second);
    ig_view view = ig_identity_view(x->type.rank);
    return ig_view_of(b, x, &view, x->type.rank, dims);
}

ig_value *ig_broadcast_or_complain(ig_builder *b, ig_value *x, const ig_type *target,
                                   ig_complaint complaint)
{
    int added = target->rank - x->type.rank;
    if (added < 0)
        return ig_fail_on_shapes(b, complaint.problem, complaint.first, complaint.second);
    ig_view view = ig_identity_view(0);
    for (int source = 0; source < x->type.rank; source++) {
        int axis = source + added;
        ig_dim size = x->type.dims[source];
        view.source[axis] = source;
        view.step[axis] = IG_ONE;
        if (size == target->dims[axis]) continue;
        ig_add_guard(b, IG_GUARD_BROADCASTS, size, target->dims[axis], complaint.problem,
                     complaint.first, complaint.second);
        ig_dim last = ig_dim_sub(b->dims, size, IG_ONE);
        view.step[axis] = ig_dim_max(b->dims, ig_dim_min(b->dims, last, IG_ONE), IG_ZERO);
    }
    return ig_view_of(b, x, &view, target->rank, target->dims);
}

ig_value *ig_broadcast(ig_builder *b, ig_value *x, int rank, const ig_dim *dims)
{
    if (!ig_check_rank(b, rank)) return &b->placeholder;
    ig_type target = ig_type_of(x->type.dtype, rank, dims);
    return ig_broadcast_or_complain(
        b, x, &target,
        (ig_complaint){"the first shape does not broadcast to the second", &x->type, &target});
}

static ig_dim common_size(ig_dims *pool, ig_dim x, ig_dim y)
{
    /* A size that cannot be 1 is the answer wherever there is one; a constant is the best. */
    if (x == y || (y != IG_ONE && ig_dim_is_const(pool, y, NULL))) return y;
    if (ig_dim_differs(pool, x, IG_ONE)) return x;
    return ig_dim_differs(pool, y, IG_ONE) ? y : ig_dim_broadcast(pool, x, y);
}

void ig_widen_shape(ig_dims *pool, ig_type *common, const ig_type *other)
{
    ig_type shorter = common->rank < other->rank ? *common : *other;
    if (common->rank < other->rank) *common = ig_type_of(common->dtype, other->rank, other->dims);
    ig_dim *tail = common->dims + common->rank - shorter.rank;
    for (int axis = 0; axis < shorter.rank; axis++)
        tail[axis] = common_size(pool, tail[axis], shorter.dims[axis]);
}

void ig_broadcast_all(ig_builder *b, ig_value **values, int count)
{
    if (count < 2) return;
    ig_type common = values[0]->type;
    for (int i = 1; i < count; i++) ig_widen_shape(b->dims, &common, &values[i]->type);
    ig_complaint complaint = {"the shapes do not broadcast", &values[0]->type, &values[1]->type};
    for (int i = 0; i < count; i++) {
        if (count > 2) complaint = (ig_complaint){complaint.problem, &values[i]->type, &common};
        values[i] = ig_broadcast_or_complain(b, values[i], &common, complaint);
    }
}

/* The view between shapes that differ only in axes of size 1, if they do. */
static bool squeezing_view(const ig_type *from, const ig_type *to, ig_view *view)
{
    *view = ig_identity_view(0);
    int source = 0;
    for (int axis = 0; axis <= to->rank; axis++) {
        while (source < from->rank && from->dims[source] == IG_ONE) source++;
        if (axis == to->rank || to->dims[axis] == IG_ONE) continue;
        if (source == from->rank || from->dims[source] != to->dims[axis]) return false;
        view->source[axis] = source++;
        view->step[axis] = IG_ONE;
    }
    return source == from->rank;
}

ig_value *ig_reshape(ig_builder *b, ig_value *x, int rank, const ig_dim *dims)
{
    if (!ig_check_rank(b, rank)) return &b->placeholder;
    ig_type type = ig_type_of(x->type.dtype, rank, dims);
    if (ig_same_shape(&x->type, &type)) return x;
    ig_add_guard(b, IG_GUARD_EQUAL, ig_dim_product(b->dims, x->type.dims, x->type.rank),
                 ig_dim_product(b->dims, dims, rank), "a reshape must keep the number of elements",
                 &x->type, &type);
    const ig_node *constant = ig_made_by(x, IG_OP_CONST), *inner = ig_made_by(x, IG_OP_RESHAPE);
    if (constant && ig_static_shape(b->dims, &type, NULL))
        return ig_const_in(b, &type, constant->constant.owner, constant->constant.data);
    if (inner) {
        x->bypassed = true;
        x = inner->inputs[0];
    }
    ig_view view;
    if (squeezing_view(&x->type, &type, &view)) return ig_view_of(b, x, &view, rank, dims);
    return ig_emit_on(b, &(ig_node){.op = IG_OP_RESHAPE}, x, &type);
}

/* The result's type, with a constant for each size that some part has one for. */
static bool concat_type(ig_builder *b, ig_value *const *values, int count, int axis, ig_type *type)
{
    *type = values[0]->type;
    type->dims[axis] = IG_ZERO;
    for (int i = 0; i < count; i++) {
        const ig_type *part = &values[i]->type;
        if (part->rank != type->rank)
            ig_fail_on_shapes(b, "the tensors to join differ in rank", &values[0]->type, part);
        if (!ig_check_same_register(b, values[0], values[i])) return false;
        if (part->dtype != type->dtype) type->dtype = ig_register_type(part->dtype);
        for (int k = 0; k < type->rank; k++) {
            if (k == axis)
                type->dims[k] = ig_dim_add(b->dims, type->dims[k], part->dims[k]);
            else if (!ig_dim_is_const(b->dims, type->dims[k], NULL) &&
                     ig_dim_is_const(b->dims, part->dims[k], NULL))
                type->dims[k] = part->dims[k];
        }
    }
    return true;
}

ig_value *ig_concat(ig_builder *b, ig_value *const *values, int count, int axis)
{
    if (count < 1)
        return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "there are no tensors to join");
    ig_type type;
    if (!ig_check_axis(b, values[0], axis) || !concat_type(b, values, count, axis, &type))
        return &b->placeholder;
    ig_node node = {.op = IG_OP_CONCAT, .output_count = 1, .concat_axis = axis};
    node.inputs = ig_builder_alloc(b, count, sizeof *node.inputs);
    if (!node.inputs) return &b->placeholder;
    for (int i = 0; i < count; i++) {
        ig_type part = type;
        part.dims[axis] = values[i]->type.dims[axis];
        bool last_chance = i == count - 1 && node.input_count == 0;
        if (part.dims[axis] == IG_ZERO && !last_chance) continue;
        ig_complaint complaint = {"the tensors to join differ on another axis", &values[0]->type,
                                  i ? &values[i]->type : &type};
        ig_value *x = ig_coerce(b, values[i], part.dims, complaint);
        node.inputs[node.input_count++] =
            x->type.dtype == type.dtype ? x : ig_copy(b, x, type.dtype);
    }
    return node.input_count == 1 ? node.inputs[0] : ig_emit(b, &node, &type);
}

ig_value *ig_pad_by(ig_builder *b, ig_value *x, const ig_pad *pad, const ig_dim *after)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_node node = {.op = IG_OP_PAD, .pad = {.mode = pad->mode, .fill = pad->fill}};
    ig_type type = x->type;
    bool changes = false;
    for (int axis = 0; axis < type.rank; axis++) {
        node.pad.before[axis] = pad->before[axis];
        changes |= pad->before[axis] != IG_ZERO || after[axis] != IG_ZERO;
        ig_dim added = ig_dim_add(b->dims, pad->before[axis], after[axis]);
        type.dims[axis] = ig_dim_add(b->dims, type.dims[axis], added);
    }
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.dims[axis] == x->type.dims[axis]) continue;
        ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, type.dims[axis],
                     "negative padding removes more than there is", &x->type, &type);
        if (pad->mode != IG_PAD_CONSTANT)
            ig_add_guard(b, IG_GUARD_AT_MOST, ig_dim_min(b->dims, type.dims[axis], IG_ONE),
                         x->type.dims[axis], "an empty axis has no elements to pad with", &x->type,
                         &type);
    }
    return changes ? ig_emit_on(b, &node, x, &type) : x;
}
