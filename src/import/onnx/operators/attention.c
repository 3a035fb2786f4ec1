/* Attention and RotaryEmbedding. Heads are [batch, heads, tokens, size] here. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
/* The values of qk_matmul_output_mode. */
enum { SCALED, CAPPED, MASKED, NORMALIZED, STAGES };

static const int SWAP_HEADS[] = {0, 2, 1, 3};

/* From rank 4 as it is, or from [batch, tokens, heads * size] with the count in an attribute. */
static ig_value *split_heads(ig_lowering *op, ig_value *x, const char *attribute)
{
    int64_t count = ig_onnx_int(op, attribute, 0);
    if (!ig_onnx_check_rank(op, x, 3, 4) || x->type.rank == 4) return x;
    if (count < 1 || count > INT32_MAX)
        return IG_INVALID(op, "an input of rank 3 needs a positive '%s'", attribute);
    ig_dim heads = ig_dim_const(op->b->dims, count);
    ig_dim size = ig_onnx_share(op, x, 2, heads, "the last axis does not divide into the heads");
    x = ig_reshape(op->b, x, 4, (ig_dim[]){x->type.dims[0], x->type.dims[1], heads, size});
    return ig_transpose(op->b, x, SWAP_HEADS);
}

/* Back to the rank of the first input. */
static ig_value *join_heads(ig_lowering *op, ig_value *x)
{
    if (op->inputs[0]->type.rank == 4) return x;
    const ig_dim *dims = x->type.dims;
    ig_dim joined[] = {dims[0], dims[2], ig_dim_mul(op->b->dims, dims[1], dims[3])};
    return ig_reshape(op->b, ig_transpose(op->b, x, SWAP_HEADS), 3, joined);
}

/* The keys or the values, after those of the past. */
static ig_value *remembered(ig_lowering *op, int input)
{
    ig_value *x = split_heads(op, op->inputs[input], "kv_num_heads");
    ig_value *past = op->inputs[input - KEY + PAST_KEY];
    if (past && ig_onnx_check_same_type(op, x, past))
        x = ig_concat(op->b, (ig_value *[]){past, x}, 2, 2);
    if (ig_onnx_wants(op, input)) op->outputs[input] = x;
    return x;
}

static ig_value *scaled_queries(ig_lowering *op, ig_value *queries)
{
    const ig_onnx_attribute *given = ig_onnx_find(op, "scale", IG_ONNX_FLOAT);
    ingot_dtype dtype = queries->type.dtype;
    ig_expr e = {.b = op->b};
    ig_reg scale = ig_expr_real(&e, dtype, given ? given->real : 1);
    if (!given) {
        ig_reg root = ig_expr_unary(&e, IG_SQRT, ig_expr_dim(&e, dtype, queries->type.dims[3]));
        scale = ig_expr_binary(&e, IG_DIV, scale, root);
    }
    return ig_map(&e, ig_expr_binary(&e, IG_MUL, ig_expr_load(&e, queries), scale), &queries->type);
}

/* Heads of x that share one of y become more rows, so that y is not repeated. */
static ig_value *grouped_product(ig_lowering *op, ig_value *x, ig_value *y)
{
    const ig_dim *dims = x->type.dims;
    ig_dim groups = y->type.dims[1];
    ig_dim each = ig_onnx_share(op, x, 1, groups, "the query heads do not divide among the keys'");
    ig_dim grouped[] = {dims[0], groups, ig_dim_mul(op->b->dims, each, dims[2]), dims[3]};
    ig_value *product = ig_matmul(op->b, ig_reshape(op->b, x, 4, grouped), y);
    return ig_reshape(op->b, product, 4, (ig_dim[]){dims[0], dims[1], dims[2], y->type.dims[3]});
}

static ig_reg hide_unless(ig_expr *e, ig_reg visible, ig_reg score)
{
    return ig_expr_select(e, visible, score, ig_expr_real(e, ig_expr_type(e, score), -INFINITY));
}

/* From opset 24 on, the keys past the end of a short mask are hidden. */
static ig_reg apply_mask(ig_lowering *op, ig_expr *e, ig_reg score, const ig_type *type)
{
    ig_value *mask = op->inputs[MASK];
    bool is_bool = mask->type.dtype == INGOT_BOOL;
    if (!is_bool) mask = ig_cast(op->b, mask, ig_register_type(type->dtype));
    if (op->opset >= 24 && mask->type.rank > 0) {
        int last = mask->type.rank - 1;
        ig_dim after[INGOT_MAX_RANK] = {IG_ZERO};
        after[last] = ig_dim_sub(op->b->dims, type->dims[3], mask->type.dims[last]);
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, after[last],
                     "the mask is longer than the keys", &mask->type, type);
        mask = ig_pad_by(op->b, mask, &(ig_pad){.fill.real = is_bool ? 0 : -INFINITY}, after);
    }
    ig_reg entry = ig_expr_load(e, ig_broadcast(op->b, mask, 4, type->dims));
    return is_bool ? hide_unless(e, entry, score) : ig_expr_binary(e, IG_ADD, score, entry);
}

/* How many keys a query sees on one side of its own; -1 for all of them. */
static int64_t window_size(ig_lowering *op, const char *name)
{
    int64_t size = ig_onnx_int(op, name, -1);
    if (size < -1) IG_INVALID(op, "'%s' must be -1 or more", name);
    return size < INT32_MAX ? size : -1;
}

/* The keys that are not padding, as INT32. */
static ig_reg key_count(ig_lowering *op, ig_expr *e, const ig_type *type)
{
    ig_value *counts = op->inputs[KEY_COUNTS];
    if (!ig_onnx_check_indices(op, counts) ||
        !ig_onnx_check_shape(op, counts, 1, type->dims,
                             "'nonpad_kv_seqlen' needs an entry for each sequence"))
        return ig_expr_integer(e, INGOT_INT32, 0);
    ig_reg count = ig_onnx_load_along(e, counts, (int[]){0}, type);
    count = ig_expr_with(e, IG_MIN, ig_expr_with(e, IG_MAX, count, 0), INT32_MAX);
    return ig_expr_cast(e, INGOT_INT32, count);
}

/* Where a query lies among the keys: after those of the past, or else last before the padding. */
static ig_reg own_key(ig_lowering *op, ig_expr *e, const ig_type *type)
{
    ig_value *past = op->inputs[PAST_KEY];
    ig_reg first = ig_expr_dim(e, INGOT_INT32, past ? past->type.dims[2] : IG_ZERO);
    if (!past && op->inputs[KEY_COUNTS])
        first = ig_expr_binary(e, IG_SUB, key_count(op, e, type),
                               ig_expr_dim(e, INGOT_INT32, type->dims[2]));
    return ig_expr_binary(e, IG_ADD, first, ig_expr_coord(e, INGOT_INT32, 2));
}

static ig_value *masked(ig_lowering *op, ig_value *scores)
{
    const ig_type *type = &scores->type;
    int64_t left = window_size(op, "left_window_size"),
            right = window_size(op, "right_window_size");
    if (ig_onnx_int(op, "is_causal", 0)) right = 0;
    if (!op->inputs[MASK] && !op->inputs[KEY_COUNTS] && left < 0 && right < 0) return scores;
    ig_expr e = {.b = op->b};
    ig_reg score = ig_expr_load(&e, scores), key = ig_expr_coord(&e, INGOT_INT32, 3);
    ig_reg ahead = ig_expr_binary(&e, IG_SUB, key, own_key(op, &e, type));
    if (op->inputs[MASK]) score = apply_mask(op, &e, score, type);
    if (right >= 0)
        score = hide_unless(&e, ig_expr_with(&e, IG_LESS_EQUAL, ahead, (double)right), score);
    if (left >= 0) {
        ig_reg behind = ig_expr_unary(&e, IG_NEG, ahead);
        score = hide_unless(&e, ig_expr_with(&e, IG_LESS_EQUAL, behind, (double)left), score);
    }
    if (op->inputs[KEY_COUNTS])
        score = hide_unless(&e, ig_expr_binary(&e, IG_LESS, key, key_count(op, &e, type)), score);
    return ig_map(&e, score, type);
}

/* A query that sees no key has weights of 0. */
static ig_value *normalized(ig_builder *b, ig_value *scores, bool any_hidden)
{
    ig_value *weights = ig_softmax(b, scores, 1U << 3);
    if (!any_hidden) return weights;
    ig_value *best = ig_reduce_axes(b, IG_REDUCE_MAX, scores, 1U << 3, true);
    ig_value *blind = ig_binary(b, IG_EQUAL, best, ig_const_real(b, best->type.dtype, -INFINITY));
    return ig_select(b, blind, ig_const_real(b, weights->type.dtype, 0), weights);
}

static ig_value *capped(ig_builder *b, ig_value *scores, float cap)
{
    if (!(cap > 0)) return scores;
    ig_expr e = {.b = b};
    ig_reg x = ig_expr_unary(&e, IG_TANH, ig_expr_with(&e, IG_DIV, ig_expr_load(&e, scores), cap));
    return ig_map(&e, ig_expr_with(&e, IG_MUL, x, cap), &scores->type);
}

static ig_value *lower_attention(ig_lowering *op)
{
    ig_builder *b = op->b;
    int64_t shown = ig_onnx_int(op, "qk_matmul_output_mode", SCALED);
    if (shown < 0 || shown >= STAGES)
        return IG_INVALID(op, "'qk_matmul_output_mode' must be 0 to 3");
    if (!op->inputs[PAST_KEY] != !op->inputs[PAST_VALUE])
        return IG_INVALID(op, "it needs both 'past_key' and 'past_value', or neither");
    ig_onnx_ignore(op, "softmax_precision"); /* it is FP32, or FP64 for such inputs */
    ig_value *queries = split_heads(op, op->inputs[QUERY], "q_num_heads");
    ig_value *keys = remembered(op, KEY), *values = remembered(op, VALUE);
    ig_onnx_check_same_type(op, queries, keys);
    if (!ig_dtype_is_float(values->type.dtype)) return IG_INVALID(op, "the values must be floats");
    values = ig_cast(b, values, queries->type.dtype);
    ig_type fit = keys->type;
    fit.dims[0] = queries->type.dims[0];
    fit.dims[3] = queries->type.dims[3];
    ig_onnx_check_shape(op, keys, 4, fit.dims, "the keys do not fit the queries");
    fit.dims[3] = values->type.dims[3];
    if (!ig_onnx_check_shape(op, values, 4, fit.dims, "the values do not fit the keys"))
        return values;
    ig_value *stages[STAGES];
    keys = ig_transpose(b, keys, (int[]){0, 1, 3, 2});
    stages[SCALED] = grouped_product(op, scaled_queries(op, queries), keys);
    /* ONNX 1.21 capped after the mask, which let hidden keys back in; later releases mend that. */
    stages[CAPPED] = capped(b, stages[SCALED], ig_onnx_float(op, "softcap", 0));
    stages[MASKED] = masked(op, stages[CAPPED]);
    stages[NORMALIZED] = normalized(b, stages[MASKED], stages[MASKED] != stages[CAPPED]);
    /* Without a cap, that mode can only be meant as ONNX 1.21 numbered them. */
    if (shown == CAPPED && stages[CAPPED] == stages[SCALED]) shown = MASKED;
    if (ig_onnx_wants(op, 3)) op->outputs[3] = stages[shown];
    return join_heads(op, grouped_product(op, stages[NORMALIZED], values));
}

/* The cosine or the sine for each point of `pairs`, from the cache that is this input. */
static ig_reg cached(ig_lowering *op, ig_expr *e, int input, const ig_type *pairs)
{
    static const char MISFIT[] = "the cache of cosines or sines does not fit the input";
    ig_value *cache = op->inputs[input], *positions = op->inputs[3];
    const ig_dim *dims = pairs->dims;
    ig_dim tokens[] = {dims[0], dims[2], dims[3]};
    ig_onnx_check_same_type(op, op->inputs[0], cache);
    if (!positions) {
        ig_onnx_check_shape(op, cache, 3,
                            (ig_dim[]){cache->type.dims[0], cache->type.dims[1], dims[3]}, MISFIT);
        return ig_onnx_load_along(e, ig_broadcast(op->b, cache, 3, tokens), (int[]){0, 2, 3},
                                  pairs);
    }
    if (!ig_onnx_check_shape(op, cache, 2, (ig_dim[]){cache->type.dims[0], dims[3]}, MISFIT) ||
        !ig_onnx_check_indices(op, positions) || !ig_onnx_check_rank(op, positions, 2, 2) ||
        !ig_onnx_check_fetchable(op, cache, pairs))
        return 0;
    ig_reg row =
        ig_onnx_load_along(e, ig_broadcast(op->b, positions, 2, tokens), (int[]){0, 2}, pairs);
    row = ig_onnx_wrap_index(e, row, cache->type.dims[0]);
    return ig_expr_fetch(e, cache, (ig_reg[]){row, ig_expr_coord(e, INGOT_INT64, 3)});
}

/* own * cosine, then plus or minus other * sine. */
static ig_value *rotated(ig_lowering *op, ig_value *own, ig_scalar_op combine, ig_value *other)
{
    if (!ig_builder_ok(op->b)) return own;
    ig_expr e = {.b = op->b};
    ig_reg cosine = cached(op, &e, 1, &own->type), sine = cached(op, &e, 2, &own->type);
    cosine = ig_expr_binary(&e, IG_MUL, cosine, ig_expr_load(&e, own));
    sine = ig_expr_binary(&e, IG_MUL, sine, ig_expr_load(&e, other));
    return ig_map(&e, ig_expr_binary(&e, combine, cosine, sine), &own->type);
}

static ig_value *lower_rotary_embedding(ig_lowering *op)
{
    ig_builder *b = op->b;
    ig_dims *pool = b->dims;
    ig_value *x = split_heads(op, op->inputs[0], "num_heads");
    bool interleaved = ig_onnx_int(op, "interleaved", 0) != 0;
    int64_t given = ig_onnx_int(op, "rotary_embedding_dim", 0);
    if (given < 0) return IG_INVALID(op, "'rotary_embedding_dim' is negative");
    const ig_dim *dims = x->type.dims;
    ig_dim width = given ? ig_dim_const(pool, given) : dims[3], two = ig_dim_const(pool, 2);
    ig_add_guard(b, IG_GUARD_AT_MOST, width, dims[3],
                 "'rotary_embedding_dim' is more than a head holds", &x->type, NULL);
    ig_value *turning = ig_slice(b, x, 3, IG_ZERO, width, 1);
    ig_dim half = ig_onnx_share(op, turning, 3, two, "the rotated part of a head must be even");
    ig_value *real = ig_slice(b, x, 3, IG_ZERO, half, 1 + interleaved);
    ig_value *imaginary = ig_slice(b, x, 3, interleaved ? IG_ONE : half, half, 1 + interleaved);
    ig_value *parts[2];
    parts[0] = rotated(op, real, IG_SUB, imaginary);
    parts[1] = rotated(op, imaginary, IG_ADD, real);
    for (int i = 0; interleaved && i < 2; i++)
        parts[i] = ig_reshape(b, parts[i], 5, (ig_dim[]){dims[0], dims[1], dims[2], half, IG_ONE});
    parts[0] = ig_reshape(b, ig_concat(b, parts, 2, 3 + interleaved), 4, turning->type.dims);
    parts[1] = ig_slice(b, x, 3, width, ig_dim_sub(pool, dims[3], width), 1);
    return join_heads(op, ig_concat(b, parts, 2, 3));
}

const ig_onnx_operator ig_onnx_attention[] = {
    {"Attention", lower_attention, 3, 7, IG_TAKES_FLOAT, 0},
    {"RotaryEmbedding", lower_rotary_embedding, 3, 4, IG_TAKES_FLOAT, 0},
    {0},
};
