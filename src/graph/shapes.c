/* Binding a graph's symbols, and saying why a set of shapes does not fit. */
#include "graph/shapes.h"

#include "base/sizes.h"
#include "graph/attributes.h"
#include "graph/binding.h"
#include "graph/control.h"
#include "graph/dims_pool.h"
#include "graph/phrase.h"
#include "graph/verify_node.h"

#include <inttypes.h>
#include <string.h>

static ingot_status refuse_shape(const ig_graph *graph, int input, const ingot_shape *shape,
                                 ingot_error *error)
{
    const ig_named *named = &graph->inputs[input];
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "input '%s' has shape %s, but the model needs %s",
                   named->name, ig_sizes_phrase(shape->dims, shape->rank).text,
                   ig_shape_phrase(graph->dims, &named->value->type).text);
}

static ingot_status check_shape(const ig_graph *graph, int input, const ingot_shape *shape,
                                bool partial, ingot_error *error)
{
    const ig_type *type = &graph->inputs[input].value->type;
    if (shape->rank < 0 || shape->rank > INGOT_MAX_RANK)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "input '%s' has %d axes, but the model needs %s", graph->inputs[input].name,
                       shape->rank, ig_shape_phrase(graph->dims, type).text);
    if (shape->rank != type->rank) {
        refuse_shape(graph, input, shape, error);
        ig_error_append(error, ": it must have %d ax%cs", type->rank, type->rank == 1 ? 'i' : 'e');
        return INGOT_INVALID_ARGUMENT;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = shape->dims[axis];
        int64_t low = ig_dim_low(graph->dims, type->dims[axis]),
                high = ig_dim_high(graph->dims, type->dims[axis]);
        if (low < 0) low = 0;
        if ((size >= low && size <= high) || (partial && size == INGOT_DYNAMIC)) continue;
        refuse_shape(graph, input, shape, error);
        ig_error_append(error, ": axis %d must be %s%" PRId64, axis,
                        low == high  ? ""
                        : size < low ? "at least "
                                     : "at most ",
                        size < low ? low : high);
        return INGOT_INVALID_ARGUMENT;
    }
    return INGOT_OK;
}

ingot_status ig_check_input_shape(const ig_graph *graph, int input, const ingot_shape *shape,
                                  ingot_error *error)
{
    return check_shape(graph, input, shape, false, error);
}

typedef struct {
    const char *input; /* NULL if there is none */
    int axis;
} input_axis;

static input_axis first_use(const ig_graph *graph, ig_dim symbol)
{
    for (int i = 0; i < graph->input_count; i++) {
        const ig_type *type = &graph->inputs[i].value->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (type->dims[axis] == symbol) return (input_axis){graph->inputs[i].name, axis};
    }
    return (input_axis){0};
}

void ig_unbind_symbols(const ig_dims *pool, int64_t *dim_values)
{
    for (int i = 0; i < pool->symbol_count; i++) dim_values[pool->symbols[i].dim] = IG_UNBOUND;
}

ingot_status ig_bind_input(const ig_graph *graph, int input, const ingot_shape *shape, bool partial,
                           int64_t *dim_values, ingot_error *error)
{
    IG_TRY(check_shape(graph, input, shape, partial, error));
    const ig_type *type = &graph->inputs[input].value->type;
    for (int axis = 0; axis < type->rank; axis++) {
        ig_dim dim = type->dims[axis];
        if (ig_dim_symbol_index(graph->dims, dim) < 0 || shape->dims[axis] == INGOT_DYNAMIC)
            continue;
        if (dim_values[dim] == IG_UNBOUND) dim_values[dim] = shape->dims[axis];
        if (dim_values[dim] == shape->dims[axis]) continue;
        input_axis first = first_use(graph, dim);
        refuse_shape(graph, input, shape, error);
        ig_error_append(
            error,
            ": axis %d must be %" PRId64 ", as is axis %d of input '%s', since both are '%s'", axis,
            dim_values[dim], first.axis, first.input, ig_dim_phrase(graph->dims, dim).text);
        return INGOT_INVALID_ARGUMENT;
    }
    return INGOT_OK;
}

void ig_blame_inputs(ingot_error *error, const ig_graph *graph, const ig_dim *dims, int count,
                     const int64_t *dim_values)
{
    const char *lead = "; this follows from ";
    for (int symbol = 0; symbol < graph->dims->symbol_count; symbol++) {
        ig_dim dim = graph->dims->symbols[symbol].dim;
        bool used = false;
        for (int i = 0; i < count; i++) used |= ig_dim_uses_symbol(graph->dims, dims[i], symbol);
        if (!used || dim_values[dim] == IG_UNBOUND) continue;
        input_axis where = first_use(graph, dim);
        if (where.input)
            ig_error_append(error, "%saxis %d of input '%s' (%s = %" PRId64 ")", lead, where.axis,
                            where.input, ig_dim_phrase(graph->dims, dim).text, dim_values[dim]);
        else if (ig_dim_stage(graph->dims, dim) != IG_ZERO)
            ig_error_append(error, "%sthe data (%s = %" PRId64 ")", lead,
                            ig_dim_phrase(graph->dims, dim).text, dim_values[dim]);
        else
            continue;
        lead = " and ";
    }
}

typedef struct {
    const ig_graph *graph;
    const int64_t *values;
    ingot_error *error;
} checker;

ingot_shape ig_shape_at(const ig_type *type, const int64_t *dim_values)
{
    ingot_shape shape = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) shape.dims[axis] = dim_values[type->dims[axis]];
    return shape;
}

static ingot_status blame(const checker *c, ig_origin origin, const ig_dim *dims, int count)
{
    ig_blame_origin(c->error, c->graph, origin);
    ig_blame_inputs(c->error, c->graph, dims, count, c->values);
    return INGOT_INVALID_ARGUMENT;
}

static ingot_status check_fit(const checker *c, ig_origin origin, const ig_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (c->values[dims[i]] != IG_DIM_OVERFLOW || ig_dim_is_const(c->graph->dims, dims[i], NULL))
            continue;
        ig_error_set(c->error, INGOT_INVALID_ARGUMENT, "a size does not fit in 64 bits");
        return blame(c, origin, &dims[i], 1);
    }
    return INGOT_OK;
}

static ingot_status check_guard(const checker *c, const ig_guard *guard)
{
    const ig_dim sides[] = {guard->left, guard->right};
    IG_TRY(check_fit(c, guard->origin, sides, 2));
    int64_t left = c->values[guard->left], right = c->values[guard->right];
    if (left == right || (guard->kind == IG_GUARD_AT_MOST && left < right) ||
        (guard->kind == IG_GUARD_BROADCASTS && left == 1))
        return INGOT_OK;
    ig_error_set(c->error, INGOT_INVALID_ARGUMENT, "%s", guard->problem);
    for (int i = 0; i < 2 && guard->shapes[i].dtype != INGOT_NO_DTYPE; i++) {
        ingot_shape shape = ig_shape_at(&guard->shapes[i], c->values);
        ig_error_append(c->error, "%s%s", i ? " and " : ": ",
                        ig_sizes_phrase(shape.dims, shape.rank).text);
    }
    return blame(c, guard->origin, sides, 2);
}

static ingot_status check_type(const checker *c, ig_origin origin, const ig_type *type)
{
    ingot_shape shape = ig_shape_at(type, c->values);
    size_t bytes;
    if (ig_shape_bytes(&shape, type->dtype, &bytes)) return INGOT_OK;
    IG_TRY(check_fit(c, origin, type->dims, type->rank));
    bool negative = false;
    for (int axis = 0; axis < shape.rank; axis++) negative |= shape.dims[axis] < 0;
    ig_error_set(c->error, INGOT_INVALID_ARGUMENT, "a tensor of shape %s %s",
                 ig_sizes_phrase(shape.dims, shape.rank).text,
                 negative ? "has a negative size" : "is too large");
    return blame(c, origin, type->dims, type->rank);
}

static ingot_status check_program(const checker *c, ig_origin origin, ig_program program)
{
    for (int i = 0; i < program.count; i++)
        if (program.instrs[i].op == IG_DIM) IG_TRY(check_fit(c, origin, &program.instrs[i].dim, 1));
    return INGOT_OK;
}

static ingot_status check_node(const checker *c, ig_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const ig_value *value = node->outputs[i];
        IG_TRY(check_type(c, node->origin, &value->type));
        IG_TRY(check_fit(c, node->origin, &value->place.offset, 1));
        IG_TRY(check_fit(c, node->origin, value->place.strides, value->type.rank));
    }
    ig_dim *dims[IG_MAX_ATTRIBUTE_DIMS];
    for (int i = ig_attribute_dims(node, dims); i-- > 0;)
        IG_TRY(check_fit(c, node->origin, dims[i], 1));
    if (node->op == IG_OP_DIMS)
        return check_fit(c, node->origin, node->contents,
                         ig_static_count(c->graph->dims, &node->outputs[0]->type));
    if (node->op == IG_OP_REDUCE) {
        ig_type domain = ig_reduce_domain(node);
        IG_TRY(check_type(c, node->origin, &domain));
    }
    IG_TRY(check_program(c, node->origin, node->prologue));
    return check_program(c, node->origin, node->epilogue);
}

/* No graph that Ingot made gets here. */
static ingot_status refuse_graph(const ig_graph *graph, const ig_node *node, const char *problem,
                                 ingot_error *error)
{
    ig_error_set(error, INGOT_INVALID_FILE, "%s", problem);
    ig_blame_origin(error, graph, node->origin);
    ig_error_prefix(error, "the graph is malformed at these sizes");
    return INGOT_INVALID_FILE;
}

ingot_status ig_check_node_sizes(const ig_graph *graph, ig_node *const *nodes, int count,
                                 const int64_t *dim_values, ingot_error *error)
{
    /* These come first for all, since a later node may give an earlier one's buffer its size. */
    for (int i = 0; i < count; i++)
        IG_TRY(check_node(&(checker){graph, dim_values, error}, nodes[i]));
    for (int i = 0; i < count; i++) {
        const char *problem = ig_sizes_problem(graph, nodes[i], dim_values);
        if (problem) return refuse_graph(graph, nodes[i], problem, error);
    }
    return INGOT_OK;
}

ingot_status ig_check_value_size(const ig_graph *graph, const ig_value *value,
                                 const int64_t *dim_values, ingot_error *error)
{
    ig_origin origin = value->node ? value->node->origin : (ig_origin){0};
    return check_type(&(checker){graph, dim_values, error}, origin, &value->type);
}

static ingot_status check_guards(const checker *c, ig_dim stage)
{
    for (int i = 0; i < c->graph->guard_count; i++)
        if (c->graph->guards[i].stage == stage) IG_TRY(check_guard(c, &c->graph->guards[i]));
    return INGOT_OK;
}

ingot_status ig_bind_shapes(const ig_graph *graph, const ingot_shape *shapes, int64_t *dim_values,
                            ingot_error *error)
{
    const ig_dims *pool = graph->dims;
    ig_unbind_symbols(pool, dim_values);
    for (int i = 0; i < graph->input_count; i++)
        IG_TRY(ig_bind_input(graph, i, &shapes[i], false, dim_values, error));
    for (int i = 0; i < pool->symbol_count; i++) {
        ig_dim dim = pool->symbols[i].dim;
        if (dim_values[dim] == IG_UNBOUND)
            dim_values[dim] = ig_dim_low(pool, dim); /* no input has it */
    }
    ig_dims_evaluate_in_place(pool, dim_values);
    IG_TRY(check_guards(&(checker){graph, dim_values, error}, IG_ZERO));
    int count = 0;
    while (count < graph->body.node_count && !ig_is_control(graph->body.nodes[count])) count++;
    return ig_check_node_sizes(graph, graph->body.nodes, count, dim_values, error);
}

ingot_status ig_define_symbol(const ig_graph *graph, ig_dim symbol, int64_t value,
                              int64_t *dim_values, ingot_error *error)
{
    const ig_dims *pool = graph->dims;
    value = ig_max(ig_dim_low(pool, symbol), ig_min(value, ig_dim_high(pool, symbol)));
    ig_dims_evaluate_stage(pool, symbol, value, dim_values);
    return check_guards(&(checker){graph, dim_values, error}, symbol);
}

ingot_status ig_define_sizes(const ig_graph *graph, const ig_node *node, const ig_value *value,
                             const int64_t *sizes, int64_t *dim_values, ingot_error *error)
{
    for (int axis = 0; axis < value->type.rank; axis++) {
        ig_dim dim = value->type.dims[axis];
        if (ig_defines_size(graph->dims, node, dim))
            IG_TRY(ig_define_symbol(graph, dim, sizes[axis], dim_values, error));
    }
    return INGOT_OK;
}

ingot_status ig_check_defined_sizes(const ig_graph *graph, const ig_node *node,
                                    const ig_value *value, const int64_t *sizes,
                                    const int64_t *dim_values, ingot_error *error)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        if (dim_values[value->type.dims[axis]] != sizes[axis])
            return refuse_graph(graph, node, "a value does not have the shape of its type", error);
    return INGOT_OK;
}

ingot_status ig_check_stacked(const ig_graph *graph, const ig_node *loop, const ingot_shape *first,
                              const ingot_shape *now, ingot_error *error)
{
    if (memcmp(first->dims, now->dims, now->rank * sizeof *now->dims) == 0) return INGOT_OK;
    ig_error_set(error, INGOT_INVALID_ARGUMENT,
                 "a scan output must keep its shape from trip to trip: %s and %s",
                 ig_sizes_phrase(first->dims, first->rank).text,
                 ig_sizes_phrase(now->dims, now->rank).text);
    ig_blame_origin(error, graph, loop->origin);
    return INGOT_INVALID_ARGUMENT;
}

ingot_shape ig_stack_shape(const ig_graph *graph, const ig_node *loop, const ig_value *stack,
                           int64_t trips, const ingot_shape *layer, const int64_t *dim_values)
{
    ingot_shape shape = ig_shape_at(&stack->type, dim_values);
    shape.dims[0] = trips;
    for (int axis = 1; axis < shape.rank; axis++)
        if (ig_defines_size(graph->dims, loop, stack->type.dims[axis]))
            shape.dims[axis] = trips ? layer->dims[axis - 1] : 0;
    return shape;
}
