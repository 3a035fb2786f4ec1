/* Operators that make tensors out of attributes and shapes. */
#include "base/sizes.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"

#include <string.h>

static ig_value *vector_of(ig_builder *b, ingot_dtype dtype, const void *items, int count)
{
    ig_type type = {dtype, 1, {ig_dim_const(b->dims, count)}};
    void *data;
    ig_value *value = ig_const_new(b, &type, &data);
    if (data) memcpy(data, items, (size_t)count * ingot_dtype_size(dtype));
    return value;
}

/* The attribute "value", or NULL. */
static ig_value *tensor_attribute(ig_lowering *op)
{
    const ig_onnx_attribute *attribute = ig_onnx_find(op, "value", IG_ONNX_TENSOR);
    if (!attribute) return NULL;
    ig_onnx_tensor tensor = *attribute->tensor;
    if (!tensor.name[0]) tensor.name = op->node->outputs[0];
    return ig_onnx_tensor_value(op->b, op->files, &tensor);
}

static ig_value *lower_constant(ig_lowering *op)
{
    ig_value *tensor = tensor_attribute(op);
    if (tensor) return tensor;
    const ig_onnx_attribute *a = ig_onnx_find(op, "value_float", IG_ONNX_FLOAT);
    if (a) return ig_const_real(op->b, INGOT_FLOAT32, a->real);
    a = ig_onnx_find(op, "value_int", IG_ONNX_INT);
    if (a) return ig_const_integer(op->b, INGOT_INT64, a->integer);
    a = ig_onnx_find(op, "value_floats", IG_ONNX_FLOATS);
    if (a) return vector_of(op->b, INGOT_FLOAT32, a->reals, a->real_count);
    a = ig_onnx_find(op, "value_ints", IG_ONNX_INTS);
    if (a) return vector_of(op->b, INGOT_INT64, a->integers, a->integer_count);
    ig_onnx_refuse_unread(op);
    return IG_INVALID(op, "it has no value");
}

/* x repeated to the shape that an operand gives. */
static ig_value *fill_shape(ig_lowering *op, ig_value *x, ig_value *operand)
{
    ig_onnx_list shape = ig_onnx_integers(op, "shape", operand);
    if (!ig_onnx_check_result_rank(op, shape.count)) return x;
    for (int i = 0; i < shape.count; i++)
        ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, shape.items[i],
                     "the shape has a negative size", NULL, NULL);
    return ig_broadcast(op->b, x, shape.count, shape.items);
}

static ig_value *lower_constant_of_shape(ig_lowering *op)
{
    ig_value *value = tensor_attribute(op);
    value = value ? ig_reshape(op->b, value, 0, NULL) : ig_const_real(op->b, INGOT_FLOAT32, 0);
    return fill_shape(op, value, op->inputs[0]);
}

static ig_value *lower_expand(ig_lowering *op)
{
    ig_value *shaped = fill_shape(op, ig_const_integer(op->b, INGOT_BOOL, 0), op->inputs[1]);
    ig_value *both[] = {op->inputs[0], shaped};
    ig_broadcast_all(op->b, both, 2);
    return both[0];
}

static int64_t clamped_axis(int64_t axis, int rank)
{
    return ig_max(0, ig_min(axis < 0 ? axis + rank : axis, rank));
}

static ig_value *lower_shape(ig_lowering *op)
{
    const ig_type *of = &op->inputs[0]->type;
    int64_t start = clamped_axis(ig_onnx_int(op, "start", 0), of->rank);
    int64_t end = clamped_axis(ig_onnx_int(op, "end", of->rank), of->rank);
    ig_type type = {INGOT_INT64, 1, {ig_dim_const(op->b->dims, ig_max(end - start, 0))}};
    return ig_dims_tensor(op->b, &type, of->dims + start);
}

static ig_value *lower_size(ig_lowering *op)
{
    const ig_type *of = &op->inputs[0]->type;
    ig_dim count = ig_dim_product(op->b->dims, of->dims, of->rank);
    return ig_dims_tensor(op->b, &(ig_type){.dtype = INGOT_INT64}, &count);
}

/* ceil((limit - start) / delta), worked out by the contents of a scalar map. */
static ig_dim range_length(ig_lowering *op, ig_value *const *scalars)
{
    ig_expr e = {.b = op->b};
    ig_reg args[3];
    ig_onnx_load(&e, scalars, 3, args);
    for (int i = 0; i < 2 && !ig_dtype_is_float(scalars[0]->type.dtype); i++)
        args[i] = ig_expr_cast(&e, INGOT_INT64, args[i]);
    ig_reg span = ig_expr_cast(&e, INGOT_FLOAT64, ig_expr_binary(&e, IG_SUB, args[1], args[0]));
    ig_reg steps = ig_expr_binary(&e, IG_DIV, span, ig_expr_cast(&e, INGOT_FLOAT64, args[2]));
    ig_reg count = ig_expr_cast(&e, INGOT_INT64, ig_expr_unary(&e, IG_CEIL, steps));
    ig_value *length = ig_map(&e, count, &(ig_type){.dtype = INGOT_INT64});
    ig_onnx_list list = ig_onnx_integers(op, "start, limit or delta", length);
    if (list.count != 1) return IG_ZERO;
    if (ig_dim_low(op->b->dims, list.items[0]) > IG_SYMBOL_MAX)
        IG_INVALID(op, "the range is endless or too long");
    if (ig_dim_stage(op->b->dims, list.items[0]) != IG_ZERO)
        ig_add_guard(op->b, IG_GUARD_AT_MOST, list.items[0],
                     ig_dim_const(op->b->dims, IG_SYMBOL_MAX - 1),
                     "the range is endless or too long", NULL, NULL);
    return ig_dim_max(op->b->dims, list.items[0], IG_ZERO);
}

static ig_value *lower_range(ig_lowering *op)
{
    ig_value *scalars[3];
    for (int i = 0; i < 3; i++) {
        ig_onnx_check_same_type(op, op->inputs[0], op->inputs[i]);
        scalars[i] = ig_reshape(op->b, op->inputs[i], 0, NULL);
    }
    ig_dim length = range_length(op, scalars);
    ig_value *start = ig_broadcast(op->b, scalars[0], 1, &length);
    ig_expr e = {.b = op->b};
    ig_reg args[2];
    ig_type type = ig_onnx_load(&e, (ig_value *[]){start, scalars[2]}, 2, args);
    ig_reg offset = ig_expr_binary(&e, IG_MUL, ig_expr_coord(&e, type.dtype, 0), args[1]);
    return ig_map(&e, ig_expr_binary(&e, IG_ADD, args[0], offset), &type);
}

const ig_onnx_operator ig_onnx_generators[] = {
    {"Constant", lower_constant, 0, 0, IG_TAKES_ANY, 0},
    {"ConstantOfShape", lower_constant_of_shape, 1, 1, IG_TAKES_ANY, 0},
    {"Expand", lower_expand, 2, 2, IG_TAKES_ANY, 0},
    {"Range", lower_range, 3, 3, IG_TAKES_NUMBER, 0},
    {"Shape", lower_shape, 1, 1, IG_TAKES_ANY, 0},
    {"Size", lower_size, 1, 1, IG_TAKES_ANY, 0},
    {0},
};
