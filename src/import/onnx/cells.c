#include "import/onnx/cells.h"

#include "import/onnx/fetching.h"

#include <math.h>

/* ONNX's order of the gates, which is also that of the peepholes. */
enum { UPDATE, RESET, CANDIDATE };
enum { INPUT, OUTPUT, FORGET, MEMORY };

static ig_reg plus(ig_expr *e, ig_reg x, ig_reg y)
{
    return ig_expr_binary(e, IG_ADD, x, y);
}

static ig_reg times(ig_expr *e, ig_reg x, ig_reg y)
{
    return ig_expr_binary(e, IG_MUL, x, y);
}

static ig_reg one_less(ig_expr *e, ig_reg x)
{
    return ig_expr_binary(e, IG_SUB, ig_expr_real(e, ig_expr_type(e, x), 1), x);
}

static ig_dim columns(const ig_cell *c, int gates)
{
    return ig_dim_affine(c->b->dims, c->state.dims[1], gates, 0);
}

/* The part of x's last axis that belongs to `count` gates. */
static ig_value *part(const ig_cell *c, ig_value *x, int gate, int count)
{
    return ig_slice(c->b, x, x->type.rank - 1, columns(c, gate), columns(c, count), 1);
}

static ig_reg load_part(const ig_cell *c, ig_expr *e, ig_value *x, int gate)
{
    return ig_expr_load(e, ig_broadcast(c->b, part(c, x, gate, 1), 2, c->state.dims));
}

static ig_reg now(const ig_cell *c, ig_expr *e)
{
    ig_reg trip = ig_onnx_everywhere(e, c->loop.trip, &c->state, INGOT_INT64);
    if (!c->backwards) return trip;
    ig_dim last = ig_dim_sub(c->b->dims, c->inputs->type.dims[0], IG_ONE);
    return ig_expr_binary(e, IG_SUB, ig_expr_dim(e, INGOT_INT64, last), trip);
}

static ig_reg activated(const ig_cell *c, ig_expr *e, int activation, ig_reg x)
{
    return c->activations[activation].formula(e, x, c->activations[activation].factors);
}

/* `recurrent` is what the states add to the gate. */
static ig_reg gate_of(const ig_cell *c, ig_expr *e, int gate, int activation, ig_reg recurrent)
{
    ig_reg start = ig_expr_dim(e, INGOT_INT64, columns(c, gate));
    ig_reg at[3] = {now(c, e)};
    at[1] = ig_expr_coord(e, INGOT_INT64, 0);
    at[2] = plus(e, ig_expr_coord(e, INGOT_INT64, 1), start);
    ig_reg sum = plus(e, ig_expr_fetch(e, c->inputs, at), recurrent);
    if (isfinite(c->clip))
        sum = ig_expr_with(e, IG_MIN, ig_expr_with(e, IG_MAX, sum, -c->clip), c->clip);
    return activated(c, e, activation, sum);
}

static void advance(ig_cell *c, ig_expr *e, int state, ig_reg next)
{
    if (c->lengths) {
        ig_reg length = ig_onnx_load_along(e, c->lengths, (int[]){0}, &c->state);
        ig_reg within = ig_expr_binary(e, IG_LESS, now(c, e), length);
        next = ig_expr_select(e, within, next, ig_expr_load(e, c->loop.states[state]));
    }
    c->loop.states[state] = ig_map(e, next, &c->state);
}

static void step_rnn(ig_cell *c)
{
    ig_value *product = ig_matmul(c->b, c->loop.states[IG_HIDDEN_STATE], c->recurrence);
    ig_expr e = {.b = c->b};
    advance(c, &e, IG_HIDDEN_STATE, gate_of(c, &e, 0, 0, load_part(c, &e, product, 0)));
}

static void step_gru(ig_cell *c)
{
    ig_value *hidden = c->loop.states[IG_HIDDEN_STATE];
    ig_value *product =
        ig_matmul(c->b, hidden, part(c, c->recurrence, UPDATE, c->resets_late ? 3 : 2));
    ig_expr e = {.b = c->b};
    ig_reg old = ig_expr_load(&e, hidden), recalled;
    ig_reg update = gate_of(c, &e, UPDATE, 0, load_part(c, &e, product, UPDATE));
    ig_reg reset = gate_of(c, &e, RESET, 0, load_part(c, &e, product, RESET));
    if (c->resets_late) {
        recalled = load_part(c, &e, product, CANDIDATE);
        if (c->late_bias) recalled = plus(&e, recalled, load_part(c, &e, c->late_bias, 0));
        recalled = times(&e, reset, recalled);
    } else {
        ig_value *kept = ig_map(&e, times(&e, reset, old), &c->state);
        recalled = load_part(c, &e, ig_matmul(c->b, kept, part(c, c->recurrence, CANDIDATE, 1)), 0);
    }
    ig_reg candidate = gate_of(c, &e, CANDIDATE, 1, recalled);
    ig_reg fresh = times(&e, one_less(&e, update), candidate);
    advance(c, &e, IG_HIDDEN_STATE, plus(&e, fresh, times(&e, update, old)));
}

/* Its peephole sees the cell state as it is at the time of the call. */
static ig_reg lstm_gate(const ig_cell *c, ig_expr *e, ig_value *product, int gate)
{
    ig_reg recurrent = load_part(c, e, product, gate);
    if (c->peepholes) {
        ig_reg memory = ig_expr_load(e, c->loop.states[IG_CELL_STATE]);
        recurrent = plus(e, recurrent, times(e, load_part(c, e, c->peepholes, gate), memory));
    }
    return gate_of(c, e, gate, 0, recurrent);
}

static void step_lstm(ig_cell *c)
{
    ig_value *product = ig_matmul(c->b, c->loop.states[IG_HIDDEN_STATE], c->recurrence);
    ig_expr e = {.b = c->b};
    ig_reg input = lstm_gate(c, &e, product, INPUT);
    ig_reg forget = c->couples_gates ? one_less(&e, input) : lstm_gate(c, &e, product, FORGET);
    ig_reg kept = times(&e, forget, ig_expr_load(&e, c->loop.states[IG_CELL_STATE]));
    ig_reg candidate = gate_of(c, &e, MEMORY, 1, load_part(c, &e, product, MEMORY));
    advance(c, &e, IG_CELL_STATE, plus(&e, kept, times(&e, input, candidate)));
    ig_reg shown = activated(c, &e, 2, ig_expr_load(&e, c->loop.states[IG_CELL_STATE]));
    advance(c, &e, IG_HIDDEN_STATE, times(&e, lstm_gate(c, &e, product, OUTPUT), shown));
}

void ig_step_cell(ig_cell *cell)
{
    switch (cell->kind) {
    case IG_CELL_RNN: step_rnn(cell); break;
    case IG_CELL_GRU: step_gru(cell); break;
    case IG_CELL_LSTM: step_lstm(cell); break;
    }
}
