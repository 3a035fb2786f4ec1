#include "import/onnx/loops.h"

#include "graph/control.h"
#include "import/onnx/branches.h"
#include "import/onnx/merging.h"

#include <string.h>

enum { MAX_UNROLLED = 256, MAX_PEELED = 3 };

typedef struct {
    const ig_onnx_loop *loop;
    ig_onnx_progress at;
    int peeled;
    /* Of a peeled trip: the stacks' types where it is taken, and the pool's size before it. */
    ig_type *stacks;
    ig_dim since;
} remainder;

static void run_remainder(ig_lowering *op, remainder r, ig_value **outputs);

ig_value **ig_onnx_take_trip(ig_lowering *op, const ig_onnx_loop *loop, ig_value *number,
                             ig_value *const *state)
{
    int count = loop->carried_count + loop->stack_count;
    ig_value **results = ig_onnx_alloc(op, (size_t)count + 1, sizeof *results);
    if (!results || !ig_onnx_spend(op, 1 + count)) return NULL;
    loop->trip(op, loop->context, number, state, results);
    if (!ig_builder_ok(op->b)) return NULL;
    results[0] = ig_onnx_condition(op, ig_onnx_decide(op, results[0], 0, "the condition"));
    ig_value **next = results + 1;
    for (int i = 0; i < loop->carried_count; i++)
        next[i] = ig_onnx_decide(op, next[i], state[i]->type.rank, "a carried value");
    for (int i = loop->carried_count; i < count; i++) {
        next[i] = ig_onnx_decide(op, next[i], -1, "a scan output");
        if (ig_onnx_check_kind(op, next[i], IG_ONNX_ONE_TENSOR, "a scan output"))
            ig_onnx_check_result_rank(op, next[i]->type.rank + 1);
    }
    return ig_builder_ok(op->b) ? results : NULL;
}

static ig_value *takes_next_trip(ig_lowering *op, const remainder *r)
{
    ig_builder *b = op->b;
    if (ig_onnx_is_certain(op, r->at.go_on, false)) return r->at.go_on;
    ig_value *trip = ig_const_integer(b, INGOT_INT64, r->at.trip);
    ig_value *below = ig_onnx_condition(op, ig_binary(b, IG_LESS, trip, r->loop->limit));
    if (ig_onnx_is_certain(op, below, false)) return below;
    return ig_onnx_condition(op, ig_binary(b, IG_AND, r->at.go_on, below));
}

/* Takes one trip where new nodes go. Returns its layers of the stacks; NULL on failure. */
static ig_value **advance(ig_lowering *op, remainder *r)
{
    ig_value *number = ig_const_integer(op->b, INGOT_INT64, r->at.trip);
    ig_value **results = ig_onnx_take_trip(op, r->loop, number, r->at.state);
    if (!results) return NULL;
    r->at = (ig_onnx_progress){r->at.trip + 1, results[0], results + 1};
    return results + 1 + r->loop->carried_count;
}

/* Runs the remainder, and puts the layers of `count` earlier trips in front of its stacks. */
static void finish(ig_lowering *op, const remainder *r, ig_value **const *layers, int count,
                   ig_value **outputs)
{
    const ig_onnx_loop *loop = r->loop;
    ig_value **stacks = outputs + loop->carried_count;
    bool is_over = ig_onnx_is_certain(op, takes_next_trip(op, r), false);
    if (is_over && (count > 0 || loop->stack_count == 0))
        memcpy(outputs, r->at.state, (size_t)loop->carried_count * sizeof *outputs);
    else
        run_remainder(op, *r, outputs);
    ig_onnx_part *parts = ig_onnx_alloc(op, (size_t)count + 1, sizeof *parts);
    for (int i = 0; i < loop->stack_count && count > 0 && ig_builder_ok(op->b); i++) {
        for (int k = 0; k < count; k++) parts[k] = (ig_onnx_part){.value = layers[k][i]};
        parts[count] = (ig_onnx_part){.kind = IG_PART_STACK, .value = stacks[i]};
        stacks[i] = ig_onnx_stack(op, parts, count + !is_over);
    }
}

static void peel(ig_lowering *op, void *context, bool is_taken, ig_value **outputs)
{
    remainder r = *(const remainder *)context;
    ig_value **stacks = outputs + r.loop->carried_count;
    if (is_taken) {
        ig_value **layers = advance(op, &r);
        if (layers) finish(op, &r, &layers, 1, outputs);
        for (int i = 0; i < r.loop->stack_count && ig_builder_ok(op->b); i++)
            r.stacks[i] = stacks[i]->type;
        return;
    }
    memcpy(outputs, r.at.state, (size_t)r.loop->carried_count * sizeof *outputs);
    for (int i = 0; i < r.loop->stack_count; i++) {
        if (r.stacks[i].rank == 0) {
            IG_REFUSE(op, "its body cannot be followed past the first trip, so its scan outputs "
                          "have no shapes");
            return;
        }
        ig_type type = ig_onnx_outer_type(op->b->dims, &r.stacks[i], r.since);
        type.dims[0] = IG_ZERO;
        stacks[i] = ig_onnx_zeroes(op->b, &type);
    }
}

/* Trips that change a carried value's rank come before the loop, each under its own condition. */
static void run_remainder(ig_lowering *op, remainder r, ig_value **outputs)
{
    int changing = ig_onnx_roll(op, r.loop, &r.at, outputs);
    if (changing < 0) return;
    if (r.peeled++ == MAX_PEELED) {
        IG_REFUSE(op, "carried value %d keeps changing its rank or its kind", changing);
        return;
    }
    r.stacks = ig_onnx_alloc(op, (size_t)r.loop->stack_count, sizeof *r.stacks);
    r.since = (ig_dim)ig_dims_count(op->b->dims);
    ig_onnx_ways ways = {peel, &r, r.loop->carried_count + r.loop->stack_count, false, true};
    ig_value *is_taken = takes_next_trip(op, &r);
    if (ig_onnx_is_certain(op, is_taken, false)) {
        /* The stacks' types come from a trip that no run takes. */
        ig_region *unused = ig_begin_region(op->b);
        peel(op, &r, true, outputs);
        if (ig_builder_ok(op->b)) ig_abandon_region(op->b, unused, NULL);
    }
    ig_onnx_branch(op, is_taken, &ways, outputs);
}

static bool is_worth_unrolling(ig_lowering *op, const ig_onnx_loop *loop, ig_value *const *state)
{
    ig_dim limit;
    if (!ig_is_known_size(op->b->dims, loop->limit, &limit) ||
        ig_dim_const_or(op->b->dims, limit, INT64_MAX) > MAX_UNROLLED)
        return false;
    for (int i = 0; i < loop->carried_count; i++)
        if (ig_onnx_kind_of(state[i]) != IG_ONNX_ONE_TENSOR && !loop->carried[i].unchanged)
            return true;
    return false;
}

void ig_onnx_run_loop(ig_lowering *op, const ig_onnx_loop *loop, ig_value *start,
                      ig_value *const *state, ig_value **outputs)
{
    remainder r = {.loop = loop, .at = {0, start, state}};
    ig_value **layers[MAX_UNROLLED];
    int count = 0;
    bool unrolls = is_worth_unrolling(op, loop, state);
    while (unrolls && ig_builder_ok(op->b) && ig_onnx_is_certain(op, takes_next_trip(op, &r), true))
        layers[count++] = advance(op, &r);
    if (ig_builder_ok(op->b)) finish(op, &r, layers, count, outputs);
}
