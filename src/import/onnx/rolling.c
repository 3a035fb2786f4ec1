/* Makes a loop node. The body is lowered again until what it takes suits what it gives. */
#include "graph/control.h"
#include "import/onnx/branches.h"
#include "import/onnx/loops.h"

enum { FIXED = -1 };

typedef struct {
    enum {
        HELD,    /* the same on every trip, so the node does not carry it */
        CARRIED, /* a tensor */
        STACKED, /* a sequence whose new elements the node stacks */
        JOINED   /* a sequence whose new elements are joined to a carried tensor */
    } way;
    int axis;                  /* of the joining */
    ig_type first;             /* of the carried tensor */
    ig_value *argument, *next; /* `next` is the tensor that the body gives, if there is one */
    /* For each size that changes, the first (as slot * INGOT_MAX_RANK + axis) that always equals
     * it. Those share a symbol. */
    int leaders[INGOT_MAX_RANK], new_leaders[INGOT_MAX_RANK];
} slot;

typedef struct {
    ig_lowering *op;
    const ig_onnx_loop *loop;
    const ig_onnx_progress *from;
    slot *slots;
    ig_value **state, **results; /* as the body sees and gives them */
    ig_region *body;
    bool is_settled;
} roller;

static bool is_carried(const slot *s)
{
    return s->way == CARRIED || s->way == JOINED;
}

static void add_argument(roller *r, int index)
{
    slot *s = &r->slots[index];
    ig_type type = s->first;
    for (int axis = 0; axis < type.rank; axis++) {
        if (s->leaders[axis] == FIXED) continue;
        int owner = s->leaders[axis] / INGOT_MAX_RANK, along = s->leaders[axis] % INGOT_MAX_RANK;
        if (owner != index)
            type.dims[axis] = r->slots[owner].argument->type.dims[along];
        else if (along != axis)
            type.dims[axis] = type.dims[along];
        else
            type.dims[axis] =
                ig_dim_local_symbol(r->op->b->dims, "a carried size", 0, IG_SYMBOL_MAX);
    }
    s->argument = ig_region_argument(r->op->b, &type);
}

static ig_value *earlier_elements(ig_lowering *op)
{
    ig_onnx_bundle *sequence = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, 1);
    if (!sequence) return &op->b->placeholder;
    sequence->parts[0] = (ig_onnx_part){.kind = IG_PART_EARLIER, .value = &sequence->value};
    return &sequence->value;
}

static void lower_body(roller *r)
{
    ig_builder *b = r->op->b;
    r->body = ig_begin_region(b);
    ig_value *number = ig_region_argument(b, &(ig_type){.dtype = INGOT_INT64});
    for (int i = 0; i < r->loop->carried_count; i++) {
        const slot *s = &r->slots[i];
        if (is_carried(s)) add_argument(r, i);
        r->state[i] = s->way == HELD      ? r->from->state[i]
                      : s->way == CARRIED ? s->argument
                                          : earlier_elements(r->op);
    }
    if (r->from->trip)
        number = ig_binary(b, IG_ADD, number, ig_const_integer(b, INGOT_INT64, r->from->trip));
    r->results = ig_onnx_take_trip(r->op, r->loop, number, r->state);
}

/* Elements that differ in size from trip to trip cannot be stacked, but they can be joined. */
static bool starts_joining(roller *r, slot *s, const ig_value *piece, int64_t axis)
{
    int along = ig_onnx_axis(r->op, axis, piece->type.rank);
    for (int i = 0; i < piece->type.rank; i++)
        if ((ig_dim_stage(r->op->b->dims, piece->type.dims[i]) >= r->body->entered) != (i == along))
            return false;
    s->way = JOINED;
    s->axis = along;
    s->first = piece->type;
    s->first.dims[along] = IG_ZERO;
    r->is_settled = false;
    return true;
}

static void take_appended(roller *r, int index, const ig_value *given)
{
    slot *s = &r->slots[index];
    const ig_onnx_carried *use = &r->loop->carried[index];
    const ig_onnx_bundle *sequence = ig_onnx_bundle_of(given);
    if (sequence->part_count == 0 || sequence->parts[0].value != r->state[index]) {
        ig_onnx_refuse_part(r->op, &(ig_onnx_part){.kind = IG_PART_EARLIER});
        return;
    }
    const ig_onnx_part *added = sequence->parts + 1;
    int count = sequence->part_count - 1;
    s->next = s->way == JOINED ? s->argument : NULL;
    if (count == 0) return;
    ig_value *piece = use->is_joined ? ig_onnx_join(r->op, added, count, use->axis) : NULL;
    if (piece && s->way == JOINED)
        s->next = ig_concat(r->op->b, (ig_value *[]){s->argument, piece}, 2, s->axis);
    else if (!piece || !starts_joining(r, s, piece, use->axis))
        s->next = ig_onnx_stack(r->op, added, count);
}

/* False if the trip changes the value's rank or kind. */
static bool take_result(roller *r, int index)
{
    slot *s = &r->slots[index];
    ig_value *given = r->results[index + 1];
    const ig_value *taken = r->state[index];
    if (ig_onnx_kind_of(given) != ig_onnx_kind_of(taken)) return false;
    if (s->way == STACKED || s->way == JOINED) take_appended(r, index, given);
    if (s->way != CARRIED) return true;
    s->next = given;
    if (given->type.dtype != taken->type.dtype)
        IG_INVALID(r->op, "carried value %d starts as %s, and the body makes it %s", index,
                   ingot_dtype_name(taken->type.dtype), ingot_dtype_name(given->type.dtype));
    return given->type.rank == taken->type.rank;
}

static int find_leader(const roller *r, int index, int axis)
{
    const slot *s = &r->slots[index];
    if (s->leaders[axis] == FIXED && s->next->type.dims[axis] == s->first.dims[axis]) return FIXED;
    for (int at = 0; at < index * INGOT_MAX_RANK + axis; at++) {
        const slot *other = &r->slots[at / INGOT_MAX_RANK];
        int along = at % INGOT_MAX_RANK;
        if (is_carried(other) && along < other->first.rank &&
            other->leaders[along] == s->leaders[axis] &&
            other->first.dims[along] == s->first.dims[axis] &&
            other->next->type.dims[along] == s->next->type.dims[axis])
            return at;
    }
    return index * INGOT_MAX_RANK + axis;
}

/* Sizes start out fixed, and only ever part from one another, so this comes to an end. */
static void regroup_sizes(roller *r)
{
    int count = r->loop->carried_count;
    for (int i = 0; i < count && ig_onnx_spend(r->op, i / 256); i++)
        for (int axis = 0; is_carried(&r->slots[i]) && axis < r->slots[i].first.rank; axis++)
            r->slots[i].new_leaders[axis] = find_leader(r, i, axis);
    for (slot *s = r->slots; s < r->slots + count; s++)
        for (int axis = 0; is_carried(s) && axis < s->first.rank; axis++) {
            r->is_settled &= s->leaders[axis] == s->new_leaders[axis];
            s->leaders[axis] = s->new_leaders[axis];
        }
}

/* NULL if the loop has nothing to give, or on failure. */
static const ig_node *emit_loop(roller *r)
{
    ig_builder *b = r->op->b;
    int count = r->loop->carried_count, carried = 0, given = 1;
    ig_value **results =
        ig_onnx_alloc(r->op, (size_t)count + (size_t)r->loop->stack_count + 1, sizeof *results);
    ig_value **initial = ig_onnx_alloc(r->op, (size_t)count, sizeof *initial);
    if (!results || !initial) return NULL;
    results[0] = r->results[0];
    for (int i = 0; i < count; i++)
        if (is_carried(&r->slots[i])) results[given++] = r->slots[i].next;
    for (int i = 0; i < count; i++)
        if (r->slots[i].way == STACKED && r->slots[i].next) results[given++] = r->slots[i].next;
    for (int i = 0; i < r->loop->stack_count; i++) results[given++] = r->results[1 + count + i];
    if (given == 1) {
        ig_abandon_region(b, r->body, NULL);
        return NULL;
    }
    ig_end_region(b, results, given);
    for (int i = 0; i < count; i++) {
        const slot *s = &r->slots[i];
        if (is_carried(s))
            initial[carried++] =
                s->way == JOINED ? ig_onnx_zeroes(b, &s->first) : r->from->state[i];
    }
    ig_value *limit = r->loop->limit;
    if (r->from->trip)
        limit = ig_binary(b, IG_SUB, limit, ig_const_integer(b, INGOT_INT64, r->from->trip));
    limit = ig_contents_settle(r->op->contents, limit);
    return ig_loop(b, limit, r->from->go_on, initial, carried, r->body)->node;
}

static ig_value *append(roller *r, int index, ig_onnx_part part)
{
    const ig_value *before = r->from->state[index];
    return ig_onnx_splice(r->op, before, ig_onnx_bundle_of(before)->part_count, 0, &part);
}

static void give_outputs(roller *r, const ig_node *node, ig_value **outputs)
{
    int count = r->loop->carried_count, taken = 0;
    for (int i = 0; i < count; i++) outputs[i] = r->from->state[i];
    if (!node) return;
    for (int i = 0; i < count; i++) {
        const slot *s = &r->slots[i];
        if (s->way == CARRIED) outputs[i] = node->outputs[taken++];
        if (s->way == JOINED)
            outputs[i] =
                append(r, i, (ig_onnx_part){IG_PART_JOINED, s->axis, node->outputs[taken++], NULL});
    }
    for (int i = 0; i < count; i++) {
        if (r->slots[i].way != STACKED || !r->slots[i].next) continue;
        ig_value *stack = ig_onnx_merge_axes(r->op->b, node->outputs[taken++], 0);
        outputs[i] = append(r, i, (ig_onnx_part){.kind = IG_PART_STACK, .value = stack});
    }
    for (int i = 0; i < r->loop->stack_count; i++) outputs[count + i] = node->outputs[taken++];
}

static slot first_slot(const ig_value *x, bool unchanged)
{
    ig_onnx_kind kind = ig_onnx_kind_of(x);
    slot s = {.way = unchanged || kind == IG_ONNX_NOTHING ? HELD
                     : kind == IG_ONNX_SEQUENCE           ? STACKED
                                                          : CARRIED,
              .first = x->type};
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++) s.leaders[axis] = FIXED;
    return s;
}

static void refuse_endless(const roller *r)
{
    const ig_node *limit = ig_made_by(r->loop->limit, IG_OP_CONST);
    if (limit && ig_get_integer(limit->constant.data, INGOT_INT64, 0) == INT64_MAX &&
        ig_onnx_is_certain(r->op, r->from->go_on, true) &&
        ig_onnx_is_certain(r->op, r->results[0], true))
        IG_INVALID(r->op, "it never ends: it has no trip limit, and its condition is always true");
}

int ig_onnx_roll(ig_lowering *op, const ig_onnx_loop *loop, const ig_onnx_progress *from,
                 ig_value **outputs)
{
    roller r = {.op = op, .loop = loop, .from = from};
    r.slots = ig_onnx_alloc(op, (size_t)loop->carried_count, sizeof *r.slots);
    r.state = ig_onnx_alloc(op, (size_t)loop->carried_count, sizeof *r.state);
    if (!r.slots || !r.state) return -1;
    for (int i = 0; i < loop->carried_count; i++)
        r.slots[i] = first_slot(from->state[i], loop->carried[i].unchanged);
    while (!r.is_settled) {
        lower_body(&r);
        if (!r.results) return -1;
        r.is_settled = true;
        int changing = -1;
        for (int i = 0; i < loop->carried_count && changing < 0; i++)
            if (!take_result(&r, i)) changing = i;
        if (changing < 0 && r.is_settled && ig_builder_ok(op->b)) regroup_sizes(&r);
        if (!ig_builder_ok(op->b)) return -1;
        if (changing >= 0 || !r.is_settled) ig_abandon_region(op->b, r.body, NULL);
        if (changing >= 0) return changing;
    }
    refuse_endless(&r);
    if (ig_builder_ok(op->b)) give_outputs(&r, emit_loop(&r), outputs);
    return -1;
}
