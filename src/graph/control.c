#include "graph/control.h"

#include "graph/building.h"

#include <stdio.h>

enum { NAME_BYTES = 160 };

/* Named after the builder's node, since that is what its user can find. */
static ig_dim new_symbol(ig_builder *b, const char *what, int index, int64_t low, int64_t high)
{
    const ig_source *source = b->origin.count ? &b->graph->sources[b->origin.sources[0]] : NULL;
    const char *node = !source ? "" : *source->name ? source->name : source->op_type;
    char name[NAME_BYTES];
    int length = snprintf(name, sizeof name, "%.100s%s%.40s", node, source ? ":" : "", what);
    if (index >= 0) snprintf(name + length, sizeof name - (size_t)length, "[%d]", index);
    return ig_dim_local_symbol(b->dims, name, low, high);
}

const ig_dim *ig_read_sizes(ig_builder *b, ig_value *x, const char *name, int64_t low, int64_t high)
{
    if (!ig_static_shape(b->dims, &x->type, NULL) || ig_dtype_is_float(x->type.dtype))
        ig_builder_fail(b, INGOT_UNSUPPORTED, "'%s' must be a fixed number of integers, not %s %s",
                        name, ingot_dtype_name(x->type.dtype),
                        ig_shape_phrase(b->dims, &x->type).text);
    size_t count = ig_static_count(b->dims, &x->type);
    ig_dim *symbols = ig_builder_ok(b) ? ig_builder_alloc(b, count, sizeof *symbols) : NULL;
    if (!symbols || count == 0) return symbols;
    for (size_t i = 0; i < count; i++)
        symbols[i] = new_symbol(b, name, count > 1 ? (int)i : -1, low, high);
    x = ig_cast(b, x, INGOT_INT64);
    ig_emit_on(b, &(ig_node){.op = IG_OP_SIZES, .contents = symbols}, x, &x->type);
    return ig_builder_ok(b) ? symbols : NULL;
}

bool ig_is_known_size(ig_dims *pool, const ig_value *x, ig_dim *size)
{
    if (ig_dtype_is_float(x->type.dtype) || ig_static_count(pool, &x->type) != 1) return false;
    const ig_node *dims = ig_made_by(x, IG_OP_DIMS), *constant = ig_made_by(x, IG_OP_CONST);
    if (dims) *size = dims->contents[0];
    if (constant)
        *size = ig_dim_const(pool, ig_get_integer(constant->constant.data, x->type.dtype, 0));
    return dims || constant;
}

ig_region *ig_open_region(ig_builder *b, ig_dim entered)
{
    int depth = 0;
    for (const ig_region *outer = b->region; outer; outer = outer->parent) depth++;
    if (depth > IG_MAX_NESTING)
        ig_builder_fail(b, INGOT_UNSUPPORTED, "branches and loops are nested more than %d deep",
                        IG_MAX_NESTING);
    ig_region *region = ig_builder_ok(b) ? ig_builder_alloc(b, 1, sizeof *region) : NULL;
    if (region) {
        *region = (ig_region){.parent = b->region, .entered = entered};
        b->region = region;
    }
    return region ? region : &b->no_region;
}

ig_region *ig_begin_region(ig_builder *b)
{
    return ig_open_region(b, ig_dim_local_symbol(b->dims, "entered", 0, 1));
}

static bool check_in_region(ig_builder *b)
{
    if (!b->region->parent) ig_builder_fail(b, INGOT_INTERNAL, "no region has begun");
    return ig_builder_ok(b);
}

ig_value *ig_region_argument(ig_builder *b, const ig_type *type)
{
    if (!check_in_region(b)) return &b->placeholder;
    ig_value *argument = ig_new_value(b, type, NULL, true);
    IG_APPEND(b, b->region->arguments, b->region->argument_count, argument);
    return argument;
}

void ig_end_region(ig_builder *b, ig_value *const *results, int count)
{
    if (!check_in_region(b)) return;
    b->region->results = ig_builder_copy(b, results, count, sizeof *results);
    b->region->result_count = b->region->results ? count : 0;
    b->region = b->region->parent;
}

bool ig_abandon_region(ig_builder *b, const ig_region *region, ingot_error *why)
{
    if (!region->parent || b->error.status == INGOT_OUT_OF_MEMORY ||
        ig_dims_status(b->dims, NULL) != INGOT_OK)
        return false;
    ig_graph *graph = b->graph;
    while (graph->guard_count && graph->guards[graph->guard_count - 1].stage >= region->entered)
        graph->guard_count--;
    if (why) *why = b->error;
    b->error = (ingot_error){0};
    b->region = region->parent;
    return true;
}

ig_region *ig_failing_branch(ig_builder *b, const char *message, const ig_region *other)
{
    ig_region *region = ig_begin_region(b);
    ig_append_guard(b, &(ig_guard){.kind = IG_GUARD_EQUAL,
                                   .right = IG_ONE,
                                   .stage = region->entered,
                                   .problem = message});
    ig_value **results = ig_builder_alloc(b, other->result_count, sizeof *results);
    for (int i = 0; results && i < other->result_count; i++) {
        ig_type type = other->results[i]->type;
        for (int axis = 0; axis < type.rank; axis++)
            if (ig_dim_stage(b->dims, type.dims[axis]) >= other->entered) type.dims[axis] = IG_ZERO;
        results[i] = ig_broadcast(b, ig_const_integer(b, type.dtype, 0), type.rank, type.dims);
    }
    ig_end_region(b, results, other->result_count);
    return region;
}

bool ig_has_control(const ig_graph *graph)
{
    for (int i = 0; i < graph->body.node_count; i++)
        if (ig_is_control(graph->body.nodes[i])) return true;
    return false;
}

ig_dim ig_first_symbol(const ig_node *node)
{
    if (node->op == IG_OP_SIZES) return node->contents[0];
    const ig_region *first = node->regions[0], *second = node->regions[1];
    return second && second->entered < first->entered ? second->entered : first->entered;
}

bool ig_defines_size(const ig_dims *pool, const ig_node *node, ig_dim size)
{
    return ig_dim_stage(pool, size) >= ig_first_symbol(node);
}

/* The symbols of one node's results. Sizes that are equal on every way share one. */
typedef struct {
    ig_builder *b;
    const ig_node *node;
    struct merged {
        ig_dim first, second, symbol;
    } * made;
    int count;
} merger;

static ig_dim merge(merger *m, ig_dim first, ig_dim second)
{
    const ig_dims *pool = m->b->dims;
    if (first == second && !ig_defines_size(pool, m->node, first)) return first;
    for (int i = 0; i < m->count; i++)
        if (m->made[i].first == first && m->made[i].second == second) return m->made[i].symbol;
    struct merged made = {first, second, new_symbol(m->b, "size", m->count, 0, IG_SYMBOL_MAX)};
    IG_APPEND(m->b, m->made, m->count, made);
    return made.symbol;
}

static ig_type merge_types(merger *m, const ig_type *first, const ig_type *second)
{
    ig_type type = *first;
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = merge(m, first->dims[axis], second->dims[axis]);
    return type;
}

static bool same_kind(const ig_type *a, const ig_type *b)
{
    return a->dtype == b->dtype && a->rank == b->rank;
}

/* Whether `to`, an argument or a result of the node, can take a value of type `from`. */
static bool takes(const ig_dims *pool, const ig_node *node, const ig_type *to, const ig_type *from)
{
    for (int axis = 0; same_kind(to, from) && axis < to->rank; axis++) {
        ig_dim size = to->dims[axis];
        if (ig_defines_size(pool, node, size) ? ig_dim_stage(pool, size) != size
                                              : size != from->dims[axis])
            return false;
    }
    return same_kind(to, from);
}

static const char *branches_problem(const ig_node *node)
{
    const ig_region *then = node->regions[0], *otherwise = node->regions[1];
    if (!ig_is_scalar_of(node->inputs[0], INGOT_BOOL)) return "the condition must be a bool scalar";
    if (then->argument_count || otherwise->argument_count) return "a branch takes no arguments";
    if (then->result_count != node->output_count || otherwise->result_count != node->output_count)
        return "the branches must give the same number of results";
    for (int i = 0; i < node->output_count; i++)
        if (!same_kind(&then->results[i]->type, &otherwise->results[i]->type))
            return "the branches must give results of the same types and ranks";
    return NULL;
}

static const char *body_problem(const ig_dims *pool, const ig_node *node)
{
    const ig_region *body = node->regions[0];
    int carried = node->input_count - 2;
    if (carried < 0 || !ig_is_scalar_of(node->inputs[0], INGOT_INT64) ||
        !ig_is_scalar_of(node->inputs[1], INGOT_BOOL))
        return "a loop takes an int64 scalar, a bool scalar and the carried values";
    if (body->argument_count != carried + 1 || !ig_is_scalar_of(body->arguments[0], INGOT_INT64))
        return "the body must take an int64 scalar and the carried values";
    if (node->output_count < carried || body->result_count != node->output_count + 1 ||
        !ig_is_scalar_of(body->results[0], INGOT_BOOL))
        return "the body must give a bool scalar, the carried values and those to stack";
    for (int i = 0; i < carried; i++) {
        const ig_type *argument = &body->arguments[i + 1]->type;
        if (!takes(pool, node, argument, &node->inputs[i + 2]->type) ||
            !takes(pool, node, argument, &body->results[i + 1]->type))
            return "a carried value changes its type, its rank or a size that is not its own";
    }
    for (int i = carried; i < node->output_count; i++)
        if (body->results[i + 1]->type.rank == INGOT_MAX_RANK)
            return "a stack would have too many axes";
    return NULL;
}

static ig_type stack_of(const ig_type *layer, ig_dim trips)
{
    ig_type type = {layer->dtype, layer->rank + 1, {trips}};
    for (int axis = 0; axis < layer->rank; axis++) type.dims[axis + 1] = layer->dims[axis];
    return type;
}

static bool is_local_symbol(const ig_dims *pool, ig_dim dim)
{
    return dim != IG_ZERO && dim < ig_dims_count(pool) && ig_dim_stage(pool, dim) == dim;
}

static const char *sizes_problem(const ig_dims *pool, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    if (type->dtype != INGOT_INT64 || !ig_same_type(type, &node->inputs[0]->type) ||
        ig_static_count(pool, type) == 0)
        return "it takes and gives a fixed number of int64";
    for (size_t i = ig_static_count(pool, type); i-- > 0;)
        if (!is_local_symbol(pool, node->contents[i])) return "a size is not a local symbol";
    return NULL;
}

const char *ig_control_problem(const ig_dims *pool, const ig_node *node)
{
    if (node->op == IG_OP_SIZES) return sizes_problem(pool, node);
    bool is_if = node->op == IG_OP_IF;
    for (int k = 0; k <= is_if; k++)
        if (!is_local_symbol(pool, node->regions[k]->entered)) return "a region has no symbol";
    const char *problem = is_if ? branches_problem(node) : body_problem(pool, node);
    for (int i = 0; !problem && i < node->output_count; i++) {
        const ig_type *result = &node->outputs[i]->type;
        for (int k = 0; k <= is_if; k++) {
            ig_type given = node->regions[k]->results[is_if ? i : i + 1]->type;
            if (!is_if && i >= node->input_count - 2) given = stack_of(&given, result->dims[0]);
            if (!takes(pool, node, result, &given))
                problem = "its results are not of its region's types";
        }
    }
    return problem;
}

ig_value *ig_if(ig_builder *b, ig_value *condition, ig_region *then, ig_region *otherwise)
{
    ig_node node = {.op = IG_OP_IF,
                    .inputs = &condition,
                    .input_count = 1,
                    .output_count = then->result_count,
                    .regions = {then, otherwise}};
    ig_type *types = ig_builder_alloc(b, node.output_count, sizeof *types);
    if (!types || !ig_builder_ok(b)) return &b->placeholder;
    const char *problem = branches_problem(&node);
    if (problem) return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s", problem);
    merger m = {.b = b, .node = &node};
    for (int i = 0; i < node.output_count; i++)
        types[i] = merge_types(&m, &then->results[i]->type, &otherwise->results[i]->type);
    return ig_emit(b, &node, types);
}

static bool is_true(ig_dims *pool, const ig_value *x)
{
    ig_dim value;
    return ig_is_known_size(pool, x, &value) && value == IG_ONE;
}

static ig_dim trip_count(ig_builder *b, const ig_node *loop)
{
    ig_dim limit;
    if (is_true(b->dims, loop->inputs[1]) && is_true(b->dims, loop->regions[0]->results[0]) &&
        ig_is_known_size(b->dims, loop->inputs[0], &limit) &&
        ig_dim_low(b->dims, limit) < IG_SYMBOL_MAX)
        return ig_dim_max(b->dims, limit, IG_ZERO);
    return new_symbol(b, "trips", -1, 0, IG_SYMBOL_MAX);
}

ig_value *ig_loop(ig_builder *b, ig_value *limit, ig_value *start, ig_value *const *carried,
                  int count, ig_region *body)
{
    ig_node node = {.op = IG_OP_LOOP,
                    .inputs = ig_builder_alloc(b, count + 2, sizeof *node.inputs),
                    .input_count = count + 2,
                    .output_count = body->result_count - 1,
                    .regions = {body}};
    ig_type *types = ig_builder_alloc(b, body->result_count, sizeof *types);
    if (!node.inputs || !types || !ig_builder_ok(b)) return &b->placeholder;
    node.inputs[0] = limit;
    node.inputs[1] = start;
    for (int i = 0; i < count; i++) node.inputs[i + 2] = carried[i];
    const char *problem = body_problem(b->dims, &node);
    if (problem) return ig_builder_fail(b, INGOT_INVALID_ARGUMENT, "%s", problem);
    merger m = {.b = b, .node = &node};
    for (int i = 0; i < count; i++) {
        const ig_type *state = &body->arguments[i + 1]->type;
        types[i] = merge_types(&m, state, state);
    }
    /* A stack of no trips has no sizes to show, so it shares no symbol with a carried value. */
    m = (merger){.b = b, .node = &node};
    ig_dim trips = node.output_count > count ? trip_count(b, &node) : IG_ZERO;
    for (int i = count; i < node.output_count; i++) {
        ig_type layer = merge_types(&m, &body->results[i + 1]->type, &body->results[i + 1]->type);
        types[i] = stack_of(&layer, trips);
    }
    return ig_emit(b, &node, types);
}
