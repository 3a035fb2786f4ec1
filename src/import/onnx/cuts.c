#include "import/onnx/cuts.h"

#include "graph/control.h"

/* More pieces than this stay one part. */
enum { MAX_LISTED = 1024 };

static const char NEGATIVE[] = "a part has a negative size";
static const char WRONG_SUM[] = "the parts do not add up to the size of the axis";

static bool is_even(const ig_onnx_part *cut)
{
    return cut->split->type.rank == 0;
}

static ig_dim whole_of(const ig_onnx_part *cut)
{
    return cut->value->type.dims[cut->axis];
}

static ig_dim read_scalar(ig_lowering *op, ig_value *x)
{
    ig_onnx_list list = ig_onnx_integers(op, "split", x);
    return list.count ? list.items[0] : IG_ZERO;
}

/* Of each piece of an even cut, but perhaps the last. */
static ig_dim even_size(ig_lowering *op, const ig_onnx_part *cut)
{
    return ig_dim_max(op->b->dims, read_scalar(op, cut->split), IG_ONE);
}

static ig_value *sum_of(ig_builder *b, ig_value *sizes)
{
    return ig_reduce_axes(b, IG_REDUCE_SUM, sizes, 1, true);
}

/* Two vectors of one element, for one wait. NULL on failure. */
static const ig_dim *read_pair(ig_builder *b, ig_value *first, ig_value *second, int64_t low)
{
    ig_value *pair = ig_concat(b, (ig_value *[]){first, second}, 2, 0);
    return ig_read_sizes(b, pair, "split", low, IG_SYMBOL_MAX);
}

ig_dim ig_onnx_piece_count(ig_lowering *op, const ig_onnx_part *cut)
{
    if (!is_even(cut)) return cut->split->type.dims[0];
    ig_dims *pool = op->b->dims;
    ig_dim size = even_size(op, cut);
    return ig_dim_div(pool, ig_dim_add(pool, whole_of(cut), ig_dim_affine(pool, size, 1, -1)),
                      size);
}

ig_value *ig_onnx_piece_at(ig_lowering *op, const ig_onnx_part *cut, ig_dim index)
{
    ig_builder *b = op->b;
    index = ig_dim_max(b->dims, index, IG_ZERO);
    if (is_even(cut)) {
        ig_dim size = even_size(op, cut), start = ig_dim_mul(b->dims, size, index);
        ig_dim left = ig_dim_max(b->dims, ig_dim_sub(b->dims, whole_of(cut), start), IG_ZERO);
        return ig_slice(b, cut->value, cut->axis, start, ig_dim_min(b->dims, size, left), 1);
    }
    ig_value *before = sum_of(b, ig_slice(b, cut->split, 0, IG_ZERO, index, 1));
    const ig_dim *span = read_pair(b, before, ig_slice(b, cut->split, 0, index, IG_ONE, 1), 0);
    return span ? ig_slice(b, cut->value, cut->axis, span[0], span[1], 1) : &b->placeholder;
}

ig_value *ig_onnx_stack_pieces(ig_lowering *op, const ig_onnx_part *cut)
{
    ig_builder *b = op->b;
    ig_value *x = cut->value;
    if (!is_even(cut)) return ig_onnx_refuse_part(op, cut);
    if (!ig_onnx_check_result_rank(op, x->type.rank + 1)) return &b->placeholder;
    ig_dim size = ig_dim_min(b->dims, even_size(op, cut), whole_of(cut));
    ig_dim dims[INGOT_MAX_RANK];
    for (int i = 0; i <= x->type.rank; i++) dims[i] = x->type.dims[i - (i > cut->axis)];
    dims[cut->axis] = ig_onnx_piece_count(op, cut);
    dims[cut->axis + 1] = size;
    ig_add_guard(b, IG_GUARD_EQUAL, ig_dim_mul(b->dims, dims[cut->axis], size), whole_of(cut),
                 "the last part of the split is smaller than the others", &x->type, NULL);
    return ig_onnx_move_axis(b, ig_reshape(b, x, x->type.rank + 1, dims), cut->axis, 0);
}

static ig_value *sequence_of_one(ig_lowering *op, ig_onnx_part part)
{
    ig_onnx_bundle *sequence = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, 1);
    if (!sequence) return NULL;
    sequence->parts[0] = part;
    return &sequence->value;
}

static ig_value *split_by_list(ig_lowering *op, const ig_onnx_part *cut)
{
    ig_value *x = cut->value;
    ig_onnx_list sizes = ig_onnx_integers(op, "split", cut->split);
    ig_onnx_bundle *sequence = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, sizes.count);
    if (!sequence || !ig_onnx_spend(op, sizes.count)) return NULL;
    ig_dim start = IG_ZERO;
    for (int i = 0; i < sizes.count; i++) {
        ig_dim size = ig_dim_max(op->b->dims, sizes.items[i], IG_ZERO);
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, sizes.items[i], NEGATIVE, &x->type, NULL);
        sequence->parts[i].value = ig_slice(op->b, x, cut->axis, start, size, 1);
        start = ig_dim_add(op->b->dims, start, size);
    }
    ig_add_guard(op->b, IG_GUARD_EQUAL, start, whole_of(cut), WRONG_SUM, &x->type, NULL);
    return &sequence->value;
}

static ig_value *split_by_open_list(ig_lowering *op, ig_onnx_part cut)
{
    ig_builder *b = op->b;
    cut.split = ig_cast(b, cut.split, INGOT_INT64);
    /* Sizes are capped, so that their sum cannot wrap. */
    ig_value *cap = ig_const_integer(b, INGOT_INT64, IG_SYMBOL_MAX);
    ig_value *total = sum_of(b, ig_binary(b, IG_MIN, cut.split, cap));
    ig_value *least = ig_reduce_axes(b, IG_REDUCE_MIN, cut.split, 1, true);
    least = ig_binary(b, IG_MIN, least, ig_const_integer(b, INGOT_INT64, 0));
    const ig_dim *read = read_pair(b, least, total, -1);
    if (!read) return NULL;
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ZERO, read[0], NEGATIVE, &cut.value->type, NULL);
    ig_add_guard(b, IG_GUARD_EQUAL, read[1], whole_of(&cut), WRONG_SUM, &cut.value->type, NULL);
    return sequence_of_one(op, cut);
}

static ig_value *split_evenly(ig_lowering *op, const ig_onnx_part *cut, bool keeps_axis)
{
    ig_builder *b = op->b;
    ig_add_guard(b, IG_GUARD_AT_MOST, IG_ONE, read_scalar(op, cut->split),
                 "'split' must be positive", NULL, NULL);
    int64_t count = ig_dim_const_or(b->dims, ig_onnx_piece_count(op, cut), INT64_MAX);
    if (count > MAX_LISTED && keeps_axis) return sequence_of_one(op, *cut);
    if (count > MAX_LISTED) {
        ig_value *stack = ig_onnx_move_axis(b, cut->value, cut->axis, 0);
        return sequence_of_one(op, (ig_onnx_part){.kind = IG_PART_STACK, .value = stack});
    }
    ig_onnx_bundle *sequence = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, (int)count);
    if (!sequence || !ig_onnx_spend(op, count)) return NULL;
    for (int i = 0; i < count; i++) {
        ig_dim index = ig_dim_const(b->dims, i);
        sequence->parts[i].value = keeps_axis ? ig_onnx_piece_at(op, cut, index)
                                              : ig_onnx_layer_at(b, cut->value, cut->axis, index);
    }
    return &sequence->value;
}

ig_value *ig_onnx_split_to_sequence(ig_lowering *op)
{
    ig_value *x = op->inputs[0], *split = op->inputs[1];
    bool keeps_axis = ig_onnx_int(op, "keepdims", 1) != 0 || split;
    ig_onnx_part cut = {IG_PART_CUT, ig_onnx_axis(op, ig_onnx_int(op, "axis", 0), x->type.rank), x,
                        split ? split : ig_const_integer(op->b, INGOT_INT64, 1)};
    if (!ig_onnx_check_rank(op, cut.split, 0, 1)) return NULL;
    if (is_even(&cut)) return split_evenly(op, &cut, keeps_axis);
    const ig_type *list = &cut.split->type;
    bool is_integer = list->dtype == INGOT_INT64 || list->dtype == INGOT_INT32;
    if (is_integer && ig_onnx_count(op->b->dims, list) < 0) return split_by_open_list(op, cut);
    return split_by_list(op, &cut);
}
