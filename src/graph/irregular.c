#include "graph/irregular.h"

#include "graph/building.h"
#include "graph/verify_node.h"

bool ig_is_irregular_op(ig_op op)
{
    return op == IG_OP_SCATTER || op == IG_OP_PREFIX || op == IG_OP_SORT || op == IG_OP_COMPACT;
}

int ig_fraction_bits(ingot_dtype dtype)
{
    switch (dtype) {
    case INGOT_BFLOAT16: return 7;
    case INGOT_FLOAT16: return 10;
    case INGOT_FLOAT32: return 23;
    case INGOT_FLOAT64: return 52;
    default: return 0;
    }
}

/* A dtype stands for any with the same type of register. */
static bool is(const ig_type *type, ingot_dtype dtype, int rank, const ig_dim *dims)
{
    ig_type wanted = ig_type_of(dtype, rank, dims);
    return ig_register_type(type->dtype) == ig_register_type(dtype) && ig_same_shape(type, &wanted);
}

static const char *scatter_problem(const ig_node *node, const ig_type *x)
{
    const ig_type *rows = &node->inputs[1]->type, *updates = &node->inputs[2]->type;
    const ig_irregular *how = &node->irregular;
    IG_REQUIRE(x->rank == 2 && is(rows, INGOT_INT32, 1, rows->dims),
               "it needs a matrix and a list of int32 rows");
    IG_REQUIRE(is(updates, x->dtype, 2, (ig_dim[]){rows->dims[0], x->dims[1]}),
               "the updates must be a row of the input's type for each index");
    IG_REQUIRE(x->dtype != INGOT_BOOL || how->replaces || how->kind == IG_REDUCE_MAX ||
                   how->kind == IG_REDUCE_MIN,
               "bools have no sum or product");
    return NULL;
}

static const char *operands_problem(const ig_node *node)
{
    const ig_type *x = &node->inputs[0]->type;
    ig_reduce_kind kind = node->irregular.kind;
    IG_REQUIRE(ig_enum_has(&ig_reduce_kind_names, (int)kind), "its kind is unknown");
    switch (node->op) {
    case IG_OP_SCATTER: return scatter_problem(node, x);
    case IG_OP_PREFIX:
        IG_REQUIRE(kind == IG_REDUCE_SUM || kind == IG_REDUCE_PRODUCT,
                   "it must be a sum or a product");
        return x->rank == 3 && x->dtype != INGOT_BOOL ? NULL : "it needs numbers of rank 3";
    case IG_OP_SORT: return x->rank == 3 ? NULL : "it needs an input of rank 3";
    default: return is(x, INGOT_BOOL, 1, x->dims) ? NULL : "it needs a list of bools";
    }
}

static bool results_fit(const ig_dims *pool, const ig_node *node)
{
    const ig_type *x = &node->inputs[0]->type, *y = &node->outputs[0]->type;
    switch (node->op) {
    case IG_OP_SORT:
        return is(y, INGOT_INT32, 2, (ig_dim[]){x->dims[0], y->dims[1]}) &&
               ig_dim_low(pool, y->dims[1]) <= ig_dim_high(pool, x->dims[1]);
    case IG_OP_COMPACT:
        return is(y, INGOT_INT32, 1, x->dims) && ig_is_scalar_of(node->outputs[1], INGOT_INT64);
    default: return is(y, x->dtype, x->rank, x->dims);
    }
}

const char *ig_irregular_problem(const ig_dims *pool, const ig_node *node)
{
    IG_PASS_ON(operands_problem(node));
    return results_fit(pool, node) ? NULL
                                   : "its results are not of a type and shape that it can give";
}

static ig_value *emit(ig_builder *b, ig_op op, ig_irregular how, ig_value **operands,
                      const ig_type *types)
{
    if (!ig_builder_ok(b)) return &b->placeholder;
    ig_node node = {
        .op = op, .inputs = operands, .output_count = 1 + (op == IG_OP_COMPACT), .irregular = how};
    node.input_count = ig_operand_count(&node);
    const char *problem = operands_problem(&node);
    if (problem) return ig_fail_on_shapes(b, problem, &operands[0]->type, NULL);
    for (int i = 0; i < node.input_count; i++) {
        const ig_type *type = &operands[i]->type;
        for (int axis = 0; axis < type->rank; axis++)
            ig_add_guard(b, IG_GUARD_AT_MOST, type->dims[axis], ig_dim_const(b->dims, INT32_MAX),
                         "this layer takes at most 2^31 - 1 elements in a line", type, NULL);
    }
    return ig_emit(b, &node, types);
}

ig_value *ig_scatter_fold(ig_builder *b, ig_reduce_kind kind, ig_value *x, ig_value *rows,
                          ig_value *updates)
{
    return emit(b, IG_OP_SCATTER, (ig_irregular){.kind = kind}, (ig_value *[]){x, rows, updates},
                &x->type);
}

ig_value *ig_scatter(ig_builder *b, ig_value *x, ig_value *rows, ig_value *updates)
{
    return emit(b, IG_OP_SCATTER, (ig_irregular){.replaces = true},
                (ig_value *[]){x, rows, updates}, &x->type);
}

ig_value *ig_prefix(ig_builder *b, ig_reduce_kind kind, ig_value *x)
{
    return emit(b, IG_OP_PREFIX, (ig_irregular){.kind = kind}, &x, &x->type);
}

ig_value *ig_sort(ig_builder *b, ig_value *x, ig_dim k, bool descending)
{
    ig_type type = {INGOT_INT32, 2, {x->type.dims[0], k}};
    ig_add_guard(b, IG_GUARD_AT_MOST, k, x->type.dims[1], "k is more than the axis holds", &x->type,
                 &type);
    return emit(b, IG_OP_SORT, (ig_irregular){.descending = descending}, &x, &type);
}

ig_value *ig_compact(ig_builder *b, ig_value *mask)
{
    ig_type types[] = {{INGOT_INT32, 1, {mask->type.dims[0]}}, {.dtype = INGOT_INT64}};
    return emit(b, IG_OP_COMPACT, (ig_irregular){0}, &mask, types);
}
