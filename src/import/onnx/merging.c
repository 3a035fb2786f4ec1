#include "import/onnx/merging.h"

#include "base/sizes.h"
#include "graph/control.h"

/* Of the integer tensors that are followed through a branch as shapes. */
enum { MAX_SHAPE_LENGTH = 2 * INGOT_MAX_RANK };

/* A result of the `if`. A way that has no value for it gives zeroes, which nothing reads. */
typedef struct {
    ig_value *ways[2];
    ig_value **into;
} slot;

typedef struct {
    ig_lowering *op;
    const ig_onnx_fork *fork;
    slot *slots;
    int count;
} merger;

ig_type ig_onnx_outer_type(const ig_dims *pool, const ig_type *type, ig_dim since)
{
    ig_type outer = *type;
    for (int axis = 0; axis < outer.rank; axis++)
        if (ig_dim_stage(pool, outer.dims[axis]) >= since || ig_dim_low(pool, outer.dims[axis]) < 0)
            outer.dims[axis] = IG_ZERO;
    return outer;
}

static void add_slot(merger *m, slot added)
{
    if (!ig_onnx_spend(m->op, 1)) return;
    slot *slots = ig_arena_grow(m->op->scratch, m->slots, (size_t)m->count, sizeof *slots);
    if (!slots) {
        ig_builder_fail(m->op->b, INGOT_OUT_OF_MEMORY, "out of memory");
        return;
    }
    m->slots = slots;
    slots[m->count++] = added;
}

/* Whether x is a few sizes that are known outside the regions, and then those. */
static bool is_shape(const merger *m, const ig_value *x, ig_dim *sizes)
{
    ig_dims *pool = m->op->b->dims;
    const ig_node *dims = ig_made_by(x, IG_OP_DIMS), *constant = ig_made_by(x, IG_OP_CONST);
    int64_t count = ig_onnx_count(pool, &x->type);
    if (!(dims || constant) || count > MAX_SHAPE_LENGTH) return false;
    if (x->type.dtype != INGOT_INT64 && x->type.dtype != INGOT_INT32) return false;
    for (int i = 0; i < count; i++) {
        int64_t value = constant ? ig_get_integer(constant->constant.data, x->type.dtype, i) : 0;
        if (value > IG_SYMBOL_MAX || value < -IG_SYMBOL_MAX) return false;
        sizes[i] = dims ? dims->contents[i] : ig_dim_const(pool, value);
        if (ig_dim_stage(pool, sizes[i]) >= m->fork->regions[1]->entered) return false;
    }
    return true;
}

static ig_onnx_bundle *new_either(merger *m, ig_value *const *ways)
{
    int depth = 1;
    for (int way = 0; way < 2; way++)
        if (ig_onnx_kind_of(ways[way]) == IG_ONNX_EITHER)
            depth = (int)ig_max(depth, ig_onnx_bundle_of(ways[way])->depth + 1);
    if (depth > IG_MAX_NESTING)
        IG_REFUSE(m->op, "a result's form depends on more than %d conditions", IG_MAX_NESTING);
    ig_onnx_bundle *either = ig_onnx_new_bundle(m->op, IG_ONNX_EITHER, 0);
    if (either) either->depth = depth;
    return either;
}

/* Makes what one way gives available after the `if`, where it means something only that way. */
static void lift(merger *m, ig_value *x, bool way, ig_value **into)
{
    const ig_onnx_bundle *bundle = ig_onnx_bundle_of(x);
    ig_dim sizes[MAX_SHAPE_LENGTH];
    *into = x;
    if (ig_onnx_kind_of(x) == IG_ONNX_EITHER) {
        ig_onnx_bundle *copy = new_either(m, bundle->ways);
        if (!copy) return;
        *into = &copy->value;
        lift(m, bundle->condition, way, &copy->condition);
        for (int i = 0; i < 2; i++) lift(m, bundle->ways[i], way, &copy->ways[i]);
    } else if (ig_onnx_kind_of(x) == IG_ONNX_SEQUENCE) {
        ig_onnx_bundle *copy = ig_onnx_new_bundle(m->op, IG_ONNX_SEQUENCE, bundle->part_count);
        if (!copy) return;
        *into = &copy->value;
        for (int i = 0; i < copy->part_count; i++) {
            copy->parts[i] = bundle->parts[i];
            if (copy->parts[i].kind != IG_PART_EARLIER)
                lift(m, bundle->parts[i].value, way, &copy->parts[i].value);
            if (copy->parts[i].split) lift(m, bundle->parts[i].split, way, &copy->parts[i].split);
        }
    } else if (x->id >= m->fork->first_id && is_shape(m, x, sizes)) {
        *into = ig_dims_tensor(m->op->b, &x->type, sizes);
    } else if (x->id >= m->fork->first_id) {
        add_slot(m, (slot){{way ? NULL : x, way ? x : NULL}, into});
    }
}

/* Shapes of different lengths stay apart, since they stand for different ranks. */
static bool fit_one_type(const merger *m, const ig_value *no, const ig_value *yes)
{
    if (no == yes) return true;
    if (ig_onnx_kind_of(no) != ig_onnx_kind_of(yes)) return false;
    ig_dim sizes[MAX_SHAPE_LENGTH];
    const ig_onnx_bundle *first = ig_onnx_bundle_of(no), *second = ig_onnx_bundle_of(yes);
    switch (ig_onnx_kind_of(no)) {
    case IG_ONNX_NOTHING: return true;
    case IG_ONNX_EITHER: return false;
    case IG_ONNX_SEQUENCE:
        for (int i = 0; i < first->part_count && i < second->part_count; i++) {
            const ig_onnx_part *a = &first->parts[i], *b = &second->parts[i];
            if (a->kind != b->kind || a->axis != b->axis) return false;
            if (a->split && !fit_one_type(m, a->split, b->split)) return false;
            if (a->kind == IG_PART_EARLIER ? a->value != b->value
                                           : !fit_one_type(m, a->value, b->value))
                return false;
        }
        return first->part_count == second->part_count;
    default:
        if (no->type.dtype != yes->type.dtype)
            IG_INVALID(m->op, "its branches give different types, %s and %s",
                       ingot_dtype_name(yes->type.dtype), ingot_dtype_name(no->type.dtype));
        return no->type.rank == yes->type.rank &&
               (m->fork->merges_shapes || ig_same_shape(&no->type, &yes->type) ||
                !is_shape(m, no, sizes) || !is_shape(m, yes, sizes));
    }
}

/* Sizes that the ways agree on, or that shapes choose between, stay known. Else NULL. */
static ig_value *select_sizes(const merger *m, const ig_value *no, const ig_value *yes)
{
    ig_dims *pool = m->op->b->dims;
    ig_dim sizes[MAX_SHAPE_LENGTH] = {0}, others[MAX_SHAPE_LENGTH] = {0}, truth = IG_ZERO;
    if (!ig_same_shape(&no->type, &yes->type) || !is_shape(m, no, sizes) ||
        !is_shape(m, yes, others))
        return NULL;
    bool is_known = ig_is_known_size(pool, m->fork->condition, &truth);
    for (int i = 0; i < MAX_SHAPE_LENGTH; i++) {
        if (sizes[i] != others[i] && !is_known) return NULL;
        ig_dim change = ig_dim_mul(pool, truth, ig_dim_sub(pool, others[i], sizes[i]));
        sizes[i] = ig_dim_add(pool, sizes[i], change);
    }
    return ig_dims_tensor(m->op->b, &no->type, sizes);
}

static void unite(merger *m, ig_value *no, ig_value *yes, ig_value **into)
{
    *into = no;
    if (no == yes || ig_onnx_kind_of(no) == IG_ONNX_NOTHING) return;
    if (ig_onnx_kind_of(no) == IG_ONNX_ONE_TENSOR) {
        *into = select_sizes(m, no, yes);
        if (!*into) add_slot(m, (slot){{no, yes}, into});
        return;
    }
    const ig_onnx_bundle *first = ig_onnx_bundle_of(no), *second = ig_onnx_bundle_of(yes);
    ig_onnx_bundle *united = ig_onnx_new_bundle(m->op, IG_ONNX_SEQUENCE, first->part_count);
    if (!united) return;
    *into = &united->value;
    for (int i = 0; i < united->part_count; i++) {
        united->parts[i] = first->parts[i];
        unite(m, first->parts[i].value, second->parts[i].value, &united->parts[i].value);
        if (first->parts[i].split)
            unite(m, first->parts[i].split, second->parts[i].split, &united->parts[i].split);
    }
}

static void keep_apart(merger *m, ig_value *const *ways, ig_value **into)
{
    ig_onnx_bundle *either = new_either(m, ways);
    if (!either) return;
    *into = &either->value;
    either->condition = m->fork->condition;
    for (int way = 0; way < 2; way++) lift(m, ways[way], way, &either->ways[way]);
}

static void end_way(const merger *m, bool way)
{
    ig_builder *b = m->op->b;
    ig_value **results = ig_onnx_alloc(m->op, (size_t)m->count, sizeof *results);
    if (!results) return;
    b->region = m->fork->regions[way];
    for (int i = 0; i < m->count; i++) {
        results[i] = m->slots[i].ways[way];
        if (results[i]) continue;
        ig_type type = ig_onnx_outer_type(b->dims, &m->slots[i].ways[!way]->type,
                                          m->fork->regions[1]->entered);
        results[i] = ig_onnx_zeroes(b, &type);
    }
    ig_end_region(b, results, m->count);
}

void ig_onnx_merge(ig_lowering *op, const ig_onnx_fork *fork, ig_value **results)
{
    merger m = {.op = op, .fork = fork};
    for (int i = 0; i < fork->count && ig_builder_ok(op->b); i++) {
        ig_value *ways[] = {fork->results[0][i], fork->results[1][i]};
        if (!ways[0] || !ways[1])
            results[i] = NULL;
        else if (!fit_one_type(&m, ways[0], ways[1]))
            keep_apart(&m, ways, &results[i]);
        else if (ig_builder_ok(op->b))
            unite(&m, ways[0], ways[1], &results[i]);
    }
    if (!ig_builder_ok(op->b)) return;
    if (m.count == 0) {
        ig_abandon_region(op->b, fork->regions[1], NULL);
        return;
    }
    end_way(&m, true);
    end_way(&m, false);
    const ig_node *node = ig_if(op->b, fork->condition, fork->regions[1], fork->regions[0])->node;
    for (int i = 0; node && i < m.count; i++) *m.slots[i].into = node->outputs[i];
}
