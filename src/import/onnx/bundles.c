#include "import/onnx/bundles.h"

#include "import/onnx/cuts.h"

#include <string.h>

/* Copying this many parts costs about as much as lowering a node. */
enum { PARTS_PER_STEP = 64 };

const ig_onnx_bundle *ig_onnx_bundle_of(const ig_value *x)
{
    return (const ig_onnx_bundle *)x;
}

ig_onnx_kind ig_onnx_kind_of(const ig_value *x)
{
    return x && x->type.dtype == INGOT_NO_DTYPE ? ig_onnx_bundle_of(x)->kind : IG_ONNX_ONE_TENSOR;
}

ig_onnx_bundle *ig_onnx_new_bundle(ig_lowering *op, ig_onnx_kind kind, int part_count)
{
    if (!ig_onnx_spend(op, 1 + part_count / PARTS_PER_STEP)) return NULL;
    ig_onnx_bundle *bundle = ig_onnx_alloc(op, 1, sizeof *bundle);
    ig_onnx_part *parts = ig_onnx_alloc(op, (size_t)part_count, sizeof *parts);
    if (!bundle || !parts) return NULL;
    *bundle = (ig_onnx_bundle){.kind = kind, .parts = parts, .part_count = part_count};
    return bundle;
}

bool ig_onnx_check_kind(ig_lowering *op, const ig_value *x, ig_onnx_kind kind, const char *what)
{
    static const char *const KINDS[] = {[IG_ONNX_ONE_TENSOR] = "a tensor",
                                        [IG_ONNX_NOTHING] = "an empty optional",
                                        [IG_ONNX_SEQUENCE] = "a sequence",
                                        [IG_ONNX_EITHER] = "of a form that only a run decides"};
    if (!x)
        IG_INVALID(op, "%s is missing", what);
    else if (ig_onnx_kind_of(x) != kind)
        IG_INVALID(op, "%s is %s, and must be %s", what, KINDS[ig_onnx_kind_of(x)], KINDS[kind]);
    return x && ig_builder_ok(op->b);
}

ig_value *ig_onnx_splice(ig_lowering *op, const ig_value *sequence, int at, int removed,
                         const ig_onnx_part *added)
{
    const ig_onnx_bundle *old = ig_onnx_bundle_of(sequence);
    int after = old->part_count - at - removed;
    ig_onnx_bundle *made = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, at + (added != NULL) + after);
    if (!made) return &op->b->placeholder;
    memcpy(made->parts, old->parts, (size_t)at * sizeof *old->parts);
    if (added) made->parts[at] = *added;
    memcpy(made->parts + made->part_count - after, old->parts + at + removed,
           (size_t)after * sizeof *old->parts);
    return &made->value;
}

ig_value *ig_onnx_refuse_part(ig_lowering *op, const ig_onnx_part *part)
{
    if (part->kind == IG_PART_EARLIER)
        return IG_REFUSE(op, "a loop may only append to a sequence that it carries, unless its "
                             "trip count is a small constant");
    if (part->kind == IG_PART_JOINED)
        return IG_REFUSE(op, "a sequence that a loop fills with tensors of several sizes can only "
                             "be concatenated, along the axis on which they differ");
    return IG_REFUSE(op, "it is not supported on a sequence whose length only a run decides");
}

ig_value *ig_onnx_move_axis(ig_builder *b, ig_value *x, int from, int to)
{
    int order[INGOT_MAX_RANK];
    for (int axis = 0, next = 0; axis < x->type.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return ig_transpose(b, x, order);
}

static ig_type without_axis(ig_type type, int axis)
{
    for (type.rank--; axis < type.rank; axis++) type.dims[axis] = type.dims[axis + 1];
    return type;
}

ig_value *ig_onnx_merge_axes(ig_builder *b, ig_value *x, int axis)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_type type = without_axis(x->type, axis);
    type.dims[axis] = ig_dim_product(b->dims, x->type.dims + axis, 2);
    return ig_reshape(b, x, type.rank, type.dims);
}

ig_value *ig_onnx_layer_at(ig_builder *b, ig_value *x, int axis, ig_dim index)
{
    ig_type type = without_axis(x->type, axis);
    return ig_reshape(b, ig_slice(b, x, axis, index, IG_ONE, 1), type.rank, type.dims);
}

ig_value *ig_onnx_zeroes(ig_builder *b, const ig_type *type)
{
    return ig_broadcast(b, ig_const_integer(b, type->dtype, 0), type->rank, type->dims);
}

static ig_value *as_stack(ig_lowering *op, const ig_onnx_part *part)
{
    ig_value *x = part->value;
    if (part->kind == IG_PART_STACK) return x;
    if (part->kind == IG_PART_CUT) return ig_onnx_stack_pieces(op, part);
    if (part->kind != IG_PART_ELEMENT) return ig_onnx_refuse_part(op, part);
    if (!ig_onnx_check_result_rank(op, x->type.rank + 1)) return &op->b->placeholder;
    ig_dim dims[INGOT_MAX_RANK] = {IG_ONE};
    memcpy(dims + 1, x->type.dims, (size_t)x->type.rank * sizeof *dims);
    return ig_reshape(op->b, x, x->type.rank + 1, dims);
}

/* x with the model's sizes but on `along`. If it is empty there, its other sizes mean nothing. */
static ig_value *conform(ig_builder *b, ig_value *x, const ig_type *model, int along)
{
    if (x->type.rank != model->rank || along >= model->rank) return x;
    ig_type type = *model;
    type.dims[along] = x->type.dims[along];
    ig_dim filled = ig_dim_min(b->dims, type.dims[along], IG_ONE);
    ig_view view = {0};
    for (int axis = 0; axis < type.rank; axis++) {
        ig_add_guard(b, IG_GUARD_EQUAL, ig_dim_mul(b->dims, filled, x->type.dims[axis]),
                     ig_dim_mul(b->dims, filled, type.dims[axis]),
                     "the tensors to join differ in shape", model, &x->type);
        view.source[axis] = axis;
        view.step[axis] = IG_ONE;
    }
    return ig_view_of(b, x, &view, type.rank, type.dims);
}

static ig_value *concatenate(ig_lowering *op, const ig_onnx_part *parts, ig_value **pieces,
                             int count, int axis)
{
    int model = 0;
    for (int i = count; i-- > 0;)
        if (parts[i].kind == IG_PART_ELEMENT) model = i;
    for (int i = 0; i < count && ig_onnx_check_same_type(op, pieces[0], pieces[i]); i++)
        if (parts[i].kind != IG_PART_ELEMENT)
            pieces[i] = conform(op->b, pieces[i], &pieces[model]->type, axis);
    return ig_concat(op->b, pieces, count, axis);
}

ig_value *ig_onnx_stack(ig_lowering *op, const ig_onnx_part *parts, int count)
{
    ig_value **pieces = ig_onnx_alloc(op, (size_t)count, sizeof *pieces);
    if (!pieces || !ig_onnx_spend(op, count)) return &op->b->placeholder;
    for (int i = 0; i < count; i++) pieces[i] = as_stack(op, &parts[i]);
    return concatenate(op, parts, pieces, count, 0);
}

ig_value *ig_onnx_join(ig_lowering *op, const ig_onnx_part *parts, int count, int64_t axis)
{
    ig_value **pieces = ig_onnx_alloc(op, (size_t)count, sizeof *pieces);
    if (!pieces || !ig_onnx_spend(op, count)) return &op->b->placeholder;
    int along = 0;
    for (int i = 0; i < count; i++) {
        ig_value *x = parts[i].value;
        if (parts[i].kind == IG_PART_EARLIER) return ig_onnx_refuse_part(op, &parts[i]);
        bool is_stack = parts[i].kind == IG_PART_STACK;
        along = ig_onnx_axis(op, axis, x->type.rank - is_stack);
        if (parts[i].kind == IG_PART_JOINED && parts[i].axis != along)
            return ig_onnx_refuse_part(op, &parts[i]);
        if (parts[i].kind == IG_PART_CUT && parts[i].axis != along) {
            x = ig_onnx_stack_pieces(op, &parts[i]);
            is_stack = true;
        }
        pieces[i] =
            is_stack ? ig_onnx_merge_axes(op->b, ig_onnx_move_axis(op->b, x, 0, along), along) : x;
    }
    return concatenate(op, parts, pieces, count, along);
}
