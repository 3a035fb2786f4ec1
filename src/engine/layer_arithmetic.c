#include "engine/layer.h"

#include "import/onnx/lowering.h"

ig_value *ig_mean_over(ig_builder *b, ig_value *x, unsigned axes)
{
    return ig_check_floats(b, x) ? ig_onnx_mean(b, x, axes, true, x->type.dtype) : x;
}

ingot_tensor *ingot_add_unary(ingot_network *network, ingot_unary_op op, ingot_tensor *x)
{
    static const ig_scalar_op ops[] = {
        [INGOT_NEG] = IG_NEG,         [INGOT_ABS] = IG_ABS,     [INGOT_FLOOR] = IG_FLOOR,
        [INGOT_CEIL] = IG_CEIL,       [INGOT_ROUND] = IG_ROUND, [INGOT_SQRT] = IG_SQRT,
        [INGOT_EXP] = IG_EXP,         [INGOT_LOG] = IG_LOG,     [INGOT_TANH] = IG_TANH,
        [INGOT_SIGMOID] = IG_SIGMOID, [INGOT_NOT] = IG_NOT,     [INGOT_ERF] = IG_ERF,
        [INGOT_SIN] = IG_SIN,         [INGOT_COS] = IG_COS};
    ig_builder *b = IG_BEGIN_LAYER(network, "unary", x);
    return b && ig_check_choice(b, (int)op, IG_COUNT(ops))
               ? ig_end_layer(b, ig_unary(b, ops[op], ig_value_of(x)))
               : NULL;
}

ingot_tensor *ingot_add_binary(ingot_network *network, ingot_binary_op op, ingot_tensor *x,
                               ingot_tensor *y)
{
    static const ig_scalar_op ops[] = {
        [INGOT_ADD] = IG_ADD,     [INGOT_SUB] = IG_SUB,   [INGOT_MUL] = IG_MUL,
        [INGOT_DIV] = IG_DIV,     [INGOT_POW] = IG_POW,   [INGOT_MIN] = IG_MIN,
        [INGOT_MAX] = IG_MAX,     [INGOT_AND] = IG_AND,   [INGOT_OR] = IG_OR,
        [INGOT_EQUAL] = IG_EQUAL, [INGOT_LESS] = IG_LESS, [INGOT_GREATER] = IG_LESS,
        [INGOT_XOR] = IG_XOR};
    ig_builder *b = IG_BEGIN_LAYER(network, "binary", x, y);
    if (!b || !ig_check_choice(b, (int)op, IG_COUNT(ops))) return NULL;
    bool swapped = op == INGOT_GREATER;
    return ig_end_layer(
        b, ig_binary(b, ops[op], ig_value_of(swapped ? y : x), ig_value_of(swapped ? x : y)));
}

ingot_tensor *ingot_add_select(ingot_network *network, ingot_tensor *condition, ingot_tensor *yes,
                               ingot_tensor *no)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "select", condition, yes, no);
    return b ? ig_end_layer(b,
                            ig_select(b, ig_value_of(condition), ig_value_of(yes), ig_value_of(no)))
             : NULL;
}

ingot_tensor *ingot_add_cast(ingot_network *network, ingot_tensor *x, ingot_dtype dtype)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "cast", x);
    return b && ig_check_dtype(b, dtype) ? ig_end_layer(b, ig_cast(b, ig_value_of(x), dtype))
                                         : NULL;
}

ingot_tensor *ingot_add_reduce(ingot_network *network, ingot_reduce_op op, ingot_tensor *x,
                               int axis)
{
    static const ig_reduce_kind kinds[] = {[INGOT_REDUCE_SUM] = IG_REDUCE_SUM,
                                           [INGOT_REDUCE_MAX] = IG_REDUCE_MAX,
                                           [INGOT_REDUCE_MIN] = IG_REDUCE_MIN,
                                           [INGOT_REDUCE_PRODUCT] = IG_REDUCE_PRODUCT,
                                           [INGOT_REDUCE_MEAN] = IG_REDUCE_SUM};
    ig_builder *b = IG_BEGIN_LAYER(network, "reduce", x);
    if (!b || !ig_check_choice(b, (int)op, IG_COUNT(kinds)) ||
        !ig_resolve_axis(b, ig_value_of(x), &axis))
        return NULL;
    if (op == INGOT_REDUCE_MEAN)
        return ig_end_layer(b, ig_mean_over(b, ig_value_of(x), 1u << axis));
    return ig_end_layer(b, ig_reduce_axes(b, kinds[op], ig_value_of(x), 1u << axis, true));
}

ingot_tensor *ingot_add_softmax(ingot_network *network, ingot_tensor *x, int axis)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "softmax", x);
    if (!b || !ig_resolve_axis(b, ig_value_of(x), &axis)) return NULL;
    return ig_end_layer(b, ig_softmax(b, ig_value_of(x), 1u << axis));
}

ingot_tensor *ingot_add_matmul(ingot_network *network, ingot_tensor *x, ingot_tensor *y)
{
    ig_builder *b = IG_BEGIN_LAYER(network, "matmul", x, y);
    return b ? ig_end_layer(b, ig_matmul(b, ig_value_of(x), ig_value_of(y))) : NULL;
}
