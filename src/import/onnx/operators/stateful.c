/* The layers of language models that carry a state of fixed size from one run to the next. */
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"
#include "import/onnx/scalars.h"

static ig_value *zeroes(ig_builder *b, ingot_dtype dtype, int rank, const ig_dim *dims)
{
    return ig_broadcast(b, ig_const_real(b, dtype, 0), rank, dims);
}

static ig_value *lower_causal_conv(ig_lowering *op)
{
    static const char *const ACTIVATIONS[] = {"none", "silu", "swish", NULL};
    ig_builder *b = op->b;
    ig_value *x = op->inputs[0], *weights = op->inputs[1], *past = op->inputs[3];
    if (!ig_onnx_check_rank(op, x, 3, 3) || !ig_onnx_check_rank(op, weights, 3, 3) ||
        !ig_onnx_check_same_type(op, x, weights))
        return x;
    ig_conv conv = {.window = {.rank = 1, .stride = {1}, .dilation = {1}},
                    .groups = ig_onnx_fixed(op, weights->type.dims[0], "the number of filters")};
    conv.window.taps[0] = ig_onnx_fixed(op, weights->type.dims[2], "the kernel's shape");
    if (conv.groups < 1 || conv.window.taps[0] < 1) return IG_INVALID(op, "the weights are empty");
    ig_dim kept[] = {x->type.dims[0], x->type.dims[1],
                     ig_dim_const(b->dims, conv.window.taps[0] - 1)};
    if (!past) past = zeroes(b, x->type.dtype, 3, kept);
    ig_onnx_check_same_type(op, x, past);
    ig_onnx_check_shape(op, past, 3, kept, "'past_state' does not fit the input and the kernel");
    ig_value *all = ig_concat(b, (ig_value *[]){past, x}, 2, 2);
    if (!ig_builder_ok(b)) return x;
    if (ig_onnx_wants(op, 1)) op->outputs[1] = ig_slice(b, all, 2, x->type.dims[2], kept[2], 1);
    ig_value *y = ig_convolve(b, all, weights, op->inputs[2], &conv);
    if (!ig_onnx_choice(op, "activation", ACTIVATIONS)) return y;
    return ig_binary(b, IG_MUL, y, ig_unary(b, IG_SIGMOID, y));
}

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA, INPUT_COUNT };

typedef struct {
    ig_lowering *op;
    /* [tokens, batch, heads, rows, columns], to broadcast with a state [batch, heads, dk, dv] */
    ig_value *inputs[INPUT_COUNT];
    const ig_type *query;
    ig_dim heads;
} recurrence;

/* Lays each head's part of an input [batch, tokens, size] out in `rows`, or in one column if that
 * is IG_ZERO. */
static ig_value *unpacked(recurrence *r, int input, ig_dim heads, ig_dim rows)
{
    ig_lowering *op = r->op;
    ig_value *x = op->inputs[input];
    if (!x) return IG_INVALID(op, "its update rule needs input %d", input);
    const ig_dim *query = r->query->dims;
    if (!ig_onnx_check_same_type(op, op->inputs[QUERY], x) ||
        !ig_onnx_check_shape(op, x, 3, (ig_dim[]){query[0], query[1], x->type.dims[2]},
                             "an input differs from the queries in its batch or its tokens"))
        return x;
    ig_dim parts = rows == IG_ZERO ? heads : ig_dim_mul(op->b->dims, heads, rows);
    ig_dim size = ig_onnx_share(op, x, 2, parts, "the last axis does not divide into the heads");
    ig_dim dims[] = {query[0], query[1], heads, rows == IG_ZERO ? size : rows,
                     rows == IG_ZERO ? IG_ONE : size};
    x = ig_reshape(op->b, ig_onnx_stored_as(op->b, x, ig_register_type(x->type.dtype)), 5, dims);
    return ig_builder_ok(op->b) ? ig_transpose(op->b, x, (int[]){1, 0, 2, 3, 4}) : x;
}

static bool unpack_inputs(recurrence *r)
{
    enum { GATED_DELTA, GATED, DELTA };
    static const char *const RULES[] = {"gated_delta", "gated", "delta", "linear", NULL};
    ig_lowering *op = r->op;
    int rule = ig_onnx_choice(op, "update_rule", RULES);
    int64_t heads = ig_onnx_required_int(op, "kv_num_heads");
    int64_t queries = ig_onnx_required_int(op, "q_num_heads");
    if (heads < 1 || queries < 1 || queries > INT32_MAX || queries % heads)
        IG_INVALID(op, "'q_num_heads' must be a positive multiple of 'kv_num_heads'");
    if (!ig_onnx_check_rank(op, op->inputs[QUERY], 3, 3) || !ig_builder_ok(op->b)) return false;
    r->heads = ig_dim_const(op->b->dims, heads);
    r->inputs[QUERY] = unpacked(r, QUERY, r->heads, ig_dim_const(op->b->dims, queries / heads));
    r->inputs[KEY] = unpacked(r, KEY, r->heads, IG_ZERO);
    r->inputs[VALUE] = unpacked(r, VALUE, r->heads, IG_ONE);
    if (rule == GATED_DELTA || rule == GATED)
        r->inputs[DECAY] = unpacked(r, DECAY, r->heads, IG_ZERO);
    if (rule == GATED_DELTA || rule == DELTA) {
        ig_value *beta = op->inputs[BETA];
        r->inputs[BETA] = unpacked(r, BETA, beta ? beta->type.dims[2] : IG_ONE, IG_ONE);
    }
    return ig_builder_ok(op->b);
}

static ig_value *at_token(const recurrence *r, int input, ig_value *token)
{
    ig_builder *b = r->op->b;
    ig_value *x = r->inputs[input];
    return ig_reshape(b, ig_onnx_take(b, x, 0, token), 4, x->type.dims + 1);
}

/* Returns the token's result. */
static ig_value *take_token(const recurrence *r, ig_counted_loop *loop)
{
    ig_builder *b = r->op->b;
    ig_value *token = ig_reshape(b, loop->trip, 1, (ig_dim[]){IG_ONE}), *state = loop->states[0];
    ig_value *key = at_token(r, KEY, token), *value = at_token(r, VALUE, token);
    if (r->inputs[DECAY])
        state = ig_binary(b, IG_MUL, ig_unary(b, IG_EXP, at_token(r, DECAY, token)), state);
    if (r->inputs[BETA]) {
        ig_value *known =
            ig_reduce_axes(b, IG_REDUCE_SUM, ig_binary(b, IG_MUL, key, state), 1U << 2, true);
        value = ig_binary(b, IG_MUL, at_token(r, BETA, token), ig_binary(b, IG_SUB, value, known));
    }
    state = ig_binary(b, IG_ADD, state, ig_binary(b, IG_MUL, key, value));
    ig_onnx_check_shape(r->op, state, 4, loop->states[0]->type.dims,
                        "'decay' or 'beta' does not fit the heads");
    loop->states[0] = state;
    return ig_matmul(b, at_token(r, QUERY, token), state);
}

static ig_value *scaled(ig_lowering *op, ig_value *y, ig_dim key_size)
{
    float given = ig_onnx_float(op, "scale", 0);
    ig_type type = y->type;
    ig_expr e = {.b = op->b};
    ig_reg x = ig_expr_load(&e, y);
    ig_reg root = ig_expr_unary(&e, IG_SQRT, ig_expr_dim(&e, type.dtype, key_size));
    type.dtype = op->inputs[QUERY]->type.dtype;
    return ig_map(
        &e, given != 0 ? ig_expr_with(&e, IG_MUL, x, given) : ig_expr_binary(&e, IG_DIV, x, root),
        &type);
}

static ig_value *lower_linear_attention(ig_lowering *op)
{
    ig_builder *b = op->b;
    recurrence r = {.op = op, .query = &op->inputs[QUERY]->type};
    ig_onnx_ignore(op, "chunk_size");
    ig_value *query = op->inputs[QUERY], *past = op->inputs[PAST_STATE];
    if (!unpack_inputs(&r)) return query;
    ingot_dtype wide = ig_register_type(query->type.dtype);
    ig_dim dims[] = {query->type.dims[0], r.heads, r.inputs[KEY]->type.dims[3],
                     r.inputs[VALUE]->type.dims[4]};
    if (past && !ig_onnx_check_shape(op, past, 4, dims, "'past_state' does not fit the heads"))
        return query;
    ig_counted_loop loop = {.count = 1,
                            .states = {past ? ig_cast(b, past, wide) : zeroes(b, wide, 4, dims)}};
    ig_begin_counted_loop(b, &loop, query->type.dims[1]);
    ig_value *y = ig_end_counted_loop(b, &loop, take_token(&r, &loop));
    if (!ig_builder_ok(b)) return query;
    if (ig_onnx_wants(op, 1))
        op->outputs[1] = ig_cast(b, loop.states[0], (past ? past : query)->type.dtype);
    ig_dim size = ig_dim_mul(b->dims, ig_dim_mul(b->dims, r.heads, y->type.dims[3]), dims[3]);
    y = scaled(op, ig_transpose(b, y, (int[]){1, 0, 2, 3, 4}), dims[2]);
    return ig_reshape(b, y, 3, (ig_dim[]){dims[0], query->type.dims[1], size});
}

const ig_onnx_operator ig_onnx_stateful[] = {
    {"CausalConvWithState", lower_causal_conv, 2, 4, IG_TAKES_FLOAT, 0},
    {"LinearAttention", lower_linear_attention, 3, 6, IG_TAKES_FLOAT, 0},
    {0},
};
