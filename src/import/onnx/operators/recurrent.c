/* RNN, GRU and LSTM: for each direction, one product of all the inputs, then a loop over time. */
#include "import/onnx/cells.h"
#include "import/onnx/fetching.h"
#include "import/onnx/operators.h"

#include <inttypes.h>
#include <math.h>

enum { X, WEIGHTS, RECURRENCE, BIASES, LENGTHS, FIRST_STATES, PEEPHOLES = FIRST_STATES + 2 };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

static const struct {
    int gates, states, activation_count;
    const char *activations[3];
} KINDS[] = {
    [IG_CELL_RNN] = {1, 1, 1, {"Tanh"}},
    [IG_CELL_GRU] = {3, 1, 2, {"Sigmoid", "Tanh"}},
    [IG_CELL_LSTM] = {4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}},
};

typedef struct {
    ig_lowering *op;
    ig_value *x; /* [time, batch, features] */
    int directions;
    bool batch_first;
    ig_dim batch, hidden, columns; /* the last is of all the gates */
    ig_cell cells[2];
} layer;

/* Each list of factors has entries only for the activations that take one. */
static void read_activations(layer *l)
{
    ig_lowering *op = l->op;
    const ig_onnx_attribute *names = ig_onnx_find(op, "activations", IG_ONNX_STRINGS);
    const ig_onnx_attribute *factors[] = {ig_onnx_find(op, "activation_alpha", IG_ONNX_FLOATS),
                                          ig_onnx_find(op, "activation_beta", IG_ONNX_FLOATS)};
    int each = KINDS[op->variant].activation_count, taken[2] = {0};
    int given = names ? names->string_count : 0;
    /* RNN's default has two, whatever the direction. */
    if (given && given != each * l->directions && (each > 1 || given != 2))
        IG_INVALID(op, "'activations' has %d entries, and must have %d", given,
                   each * l->directions);
    for (int i = 0; i < each * l->directions && ig_builder_ok(op->b); i++) {
        const char *name = given ? names->strings[i] : KINDS[op->variant].activations[i % each];
        const ig_onnx_activation *known = ig_onnx_activation_named(name);
        if (!known || !known->suits_gates) {
            IG_INVALID(op, "'%s' is not an activation of recurrent layers", name);
            return;
        }
        ig_onnx_activation *own = &l->cells[i / each].activations[i % each];
        *own = *known;
        for (int k = 0; k < 2; k++)
            if (own->attributes[k] && factors[k] && taken[k] < factors[k]->real_count)
                own->factors[k] = factors[k]->reals[taken[k]++];
    }
}

static void check_input(const layer *l, int input, int rank, const ig_dim *dims,
                        const char *problem)
{
    ig_value *value = l->op->inputs[input];
    if (value && ig_onnx_check_same_type(l->op, l->x, value))
        ig_onnx_check_shape(l->op, value, rank, dims, problem);
}

static void check_inputs(const layer *l)
{
    ig_lowering *op = l->op;
    ig_dims *pool = op->b->dims;
    ig_dim directions = ig_dim_const(pool, l->directions);
    check_input(l, WEIGHTS, 3, (ig_dim[]){directions, l->columns, l->x->type.dims[2]},
                "W does not fit the input, the directions and the hidden size");
    check_input(l, RECURRENCE, 3, (ig_dim[]){directions, l->columns, l->hidden},
                "R does not fit the directions and the hidden size");
    check_input(l, BIASES, 2, (ig_dim[]){directions, ig_dim_affine(pool, l->columns, 2, 0)},
                "B does not fit the directions and the hidden size");
    check_input(l, PEEPHOLES, 2, (ig_dim[]){directions, ig_dim_affine(pool, l->hidden, 3, 0)},
                "P does not fit the directions and the hidden size");
    ig_dim state[3] = {[2] = l->hidden};
    state[l->batch_first] = directions;
    state[!l->batch_first] = l->batch;
    for (int i = 0; i < IG_MOST_STATES; i++)
        check_input(l, FIRST_STATES + i, 3, state,
                    "an initial state does not fit the directions, the batch and the hidden size");
    ig_value *lengths = op->inputs[LENGTHS];
    if (!lengths) return;
    if (lengths->type.dtype != INGOT_INT32 && lengths->type.dtype != INGOT_INT64)
        IG_INVALID(op, "'sequence_lens' must be int32, not %s",
                   ingot_dtype_name(lengths->type.dtype));
    ig_onnx_check_shape(op, lengths, 1, &l->batch, "'sequence_lens' does not fit the batch");
}

static bool read_layer(layer *l)
{
    static const char *const DIRECTIONS[] = {"forward", "reverse", "bidirectional", NULL};
    ig_lowering *op = l->op;
    if (!ig_onnx_check_rank(op, op->inputs[X], 3, 3) ||
        !ig_onnx_check_rank(op, op->inputs[RECURRENCE], 3, 3))
        return false;
    int direction = ig_onnx_choice(op, "direction", DIRECTIONS);
    l->directions = direction == BIDIRECTIONAL ? 2 : 1;
    l->batch_first = ig_onnx_int(op, "layout", 0) != 0;
    l->x = l->batch_first ? ig_transpose(op->b, op->inputs[X], (int[]){1, 0, 2}) : op->inputs[X];
    l->batch = l->x->type.dims[1];
    int64_t hidden = ig_onnx_int(op, "hidden_size", 0);
    if (hidden < 0 || hidden > INT32_MAX)
        IG_INVALID(op, "'hidden_size' is %" PRId64 ", which is out of range", hidden);
    l->hidden =
        hidden > 0 ? ig_dim_const(op->b->dims, hidden) : op->inputs[RECURRENCE]->type.dims[2];
    l->columns = ig_dim_affine(op->b->dims, l->hidden, KINDS[op->variant].gates, 0);
    ig_cell cell = {.b = op->b,
                    .kind = (ig_cell_kind)op->variant,
                    .state = {ig_register_type(l->x->type.dtype), 2, {l->batch, l->hidden}},
                    .clip = ig_onnx_float(op, "clip", INFINITY),
                    .loop.count = KINDS[op->variant].states};
    if (!(cell.clip > 0)) IG_INVALID(op, "'clip' must be positive");
    cell.couples_gates = cell.kind == IG_CELL_LSTM && ig_onnx_int(op, "input_forget", 0);
    cell.resets_late = cell.kind == IG_CELL_GRU && ig_onnx_int(op, "linear_before_reset", 0);
    l->cells[0] = l->cells[1] = cell;
    l->cells[0].backwards = direction == REVERSE;
    l->cells[1].backwards = true;
    read_activations(l);
    check_inputs(l);
    return ig_builder_ok(op->b);
}

/* One direction's share of an input, as a matrix; NULL if it is left out. */
static ig_value *share_of(const layer *l, int input, int direction, ig_dim rows, ig_dim columns)
{
    ig_builder *b = l->op->b;
    ig_value *all = l->op->inputs[input];
    if (!all) return NULL;
    int axis = l->batch_first && input >= FIRST_STATES && input < PEEPHOLES;
    ig_value *own = ig_slice(b, all, axis, ig_dim_const(b->dims, direction), IG_ONE, 1);
    return ig_reshape(b, own, 2, (ig_dim[]){rows, columns});
}

/* Both biases go with the inputs, but for the part that a late reset applies to. */
static void add_biases(const layer *l, ig_cell *c, ig_value *biases)
{
    ig_builder *b = c->b;
    ig_value *recurrent = ig_slice(b, biases, 1, l->columns, l->columns, 1);
    ig_expr e = {.b = b};
    ig_reg second = ig_expr_load(&e, recurrent);
    if (c->resets_late) {
        ig_dim early = ig_dim_sub(b->dims, l->columns, l->hidden);
        c->late_bias = ig_slice(b, recurrent, 1, early, l->hidden, 1);
        ig_reg is_early = ig_expr_binary(&e, IG_LESS, ig_expr_coord(&e, INGOT_INT64, 1),
                                         ig_expr_dim(&e, INGOT_INT64, early));
        second = ig_expr_select(&e, is_early, second, ig_expr_real(&e, c->state.dtype, 0));
    }
    ig_reg first = ig_expr_load(&e, ig_slice(b, biases, 1, IG_ZERO, l->columns, 1));
    ig_type type = {c->state.dtype, 2, {IG_ONE, l->columns}};
    c->inputs = ig_binary(b, IG_ADD, c->inputs,
                          ig_map(&e, ig_expr_binary(&e, IG_ADD, first, second), &type));
}

static void prepare_cell(layer *l, int direction)
{
    ig_cell *c = &l->cells[direction];
    ig_builder *b = c->b;
    const int flipped[] = {1, 0};
    ig_value *weights = share_of(l, WEIGHTS, direction, l->columns, l->x->type.dims[2]);
    c->inputs = ig_matmul(b, l->x, ig_transpose(b, weights, flipped));
    ig_value *biases =
        share_of(l, BIASES, direction, IG_ONE, ig_dim_affine(b->dims, l->columns, 2, 0));
    if (biases) add_biases(l, c, biases);
    c->recurrence =
        ig_transpose(b, share_of(l, RECURRENCE, direction, l->columns, l->hidden), flipped);
    c->peepholes =
        share_of(l, PEEPHOLES, direction, IG_ONE, ig_dim_affine(b->dims, l->hidden, 3, 0));
    if (l->op->inputs[LENGTHS])
        c->lengths = ig_cast(b, ig_reshape(b, l->op->inputs[LENGTHS], 1, &l->batch), INGOT_INT64);
    for (int i = 0; i < c->loop.count; i++) {
        ig_value *first = share_of(l, FIRST_STATES + i, direction, l->batch, l->hidden);
        c->loop.states[i] =
            first ? ig_cast(b, first, c->state.dtype)
                  : ig_broadcast(b, ig_const_real(b, c->state.dtype, 0), 2, c->state.dims);
    }
}

/* A direction's [time, batch, hidden] as [time, 1, batch, hidden], with zeroes past the end of each
 * sequence. A last state counts as a time of 1, so as in ONNX Runtime an empty sequence's is 0. */
static ig_value *result_of(const layer *l, const ig_cell *c, ig_value *states, ig_dim time)
{
    ig_type type = {l->x->type.dtype, 4, {time, IG_ONE, l->batch, l->hidden}};
    states = ig_reshape(c->b, states, type.rank, type.dims);
    if (!c->lengths) return ig_onnx_stored_as(c->b, states, type.dtype);
    ig_expr e = {.b = c->b};
    ig_reg length = ig_onnx_load_along(&e, c->lengths, (int[]){2}, &type);
    ig_reg within = ig_expr_binary(&e, IG_LESS, ig_expr_coord(&e, INGOT_INT64, 0), length);
    ig_reg state = ig_expr_load(&e, states);
    return ig_map(&e, ig_expr_select(&e, within, state, ig_expr_real(&e, type.dtype, 0)), &type);
}

/* Returns the hidden state at each time, or NULL if nothing reads that. */
static ig_value *run_direction(layer *l, int direction)
{
    ig_cell *c = &l->cells[direction];
    ig_dim time = l->x->type.dims[0];
    prepare_cell(l, direction);
    ig_begin_counted_loop(c->b, &c->loop, time);
    if (ig_builder_ok(c->b)) ig_step_cell(c);
    ig_value *hidden = ig_onnx_wants(l->op, 0) ? c->loop.states[IG_HIDDEN_STATE] : NULL;
    ig_value *history = ig_end_counted_loop(c->b, &c->loop, hidden);
    if (history && c->backwards)
        history = ig_slice(c->b, history, 0, ig_dim_sub(c->b->dims, time, IG_ONE), time, -1);
    return history ? result_of(l, c, history, time) : NULL;
}

static ig_value *lower_recurrent(ig_lowering *op)
{
    ig_builder *b = op->b;
    layer l = {.op = op};
    if (!read_layer(&l)) return op->inputs[X];
    ig_value *histories[2] = {0}, *last[2];
    for (int d = 0; d < l.directions; d++) histories[d] = run_direction(&l, d);
    for (int i = 0; i < KINDS[op->variant].states; i++) {
        if (!ig_onnx_wants(op, 1 + i)) continue;
        for (int d = 0; d < l.directions; d++)
            last[d] = result_of(&l, &l.cells[d], l.cells[d].loop.states[i], IG_ONE);
        ig_dim dims[] = {ig_dim_const(b->dims, l.directions), l.batch, l.hidden};
        ig_value *both = ig_reshape(b, ig_concat(b, last, l.directions, 1), 3, dims);
        op->outputs[1 + i] = l.batch_first ? ig_transpose(b, both, (int[]){1, 0, 2}) : both;
    }
    if (!histories[0]) return NULL;
    ig_value *history = ig_concat(b, histories, l.directions, 1);
    return l.batch_first ? ig_transpose(b, history, (int[]){2, 0, 1, 3}) : history;
}

const ig_onnx_operator ig_onnx_recurrent[] = {
    {"GRU", lower_recurrent, 3, 6, IG_TAKES_FLOAT, IG_CELL_GRU},
    {"LSTM", lower_recurrent, 3, 8, IG_TAKES_FLOAT, IG_CELL_LSTM},
    {"RNN", lower_recurrent, 3, 6, IG_TAKES_FLOAT, IG_CELL_RNN},
    {0},
};
