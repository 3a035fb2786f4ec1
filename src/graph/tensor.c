#include "graph/tensor.h"

ig_tensor ig_tensor_dense(const ig_type *type, const int64_t *dim_values, void *data)
{
    ingot_shape shape = {.rank = type->rank};
    for (int axis = 0; axis < type->rank; axis++) shape.dims[axis] = dim_values[type->dims[axis]];
    return ig_tensor_of_shape(type->dtype, &shape, data);
}

ig_tensor ig_tensor_of_shape(ingot_dtype dtype, const ingot_shape *shape, void *data)
{
    ig_tensor tensor = {.data = data, .dtype = dtype, .rank = shape->rank};
    int64_t stride = 1;
    for (int axis = shape->rank; axis-- > 0;) {
        tensor.dims[axis] = shape->dims[axis];
        tensor.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return tensor;
}

ig_tensor ig_tensor_placed(const ig_value *value, const int64_t *dim_values, void *buffer)
{
    ig_tensor tensor = {.dtype = value->type.dtype, .rank = value->type.rank};
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.dims[axis] = dim_values[value->type.dims[axis]];
        tensor.strides[axis] = dim_values[value->place.strides[axis]];
    }
    if (buffer)
        tensor.data = (char *)buffer +
                      dim_values[value->place.offset] * (int64_t)ingot_dtype_size(tensor.dtype);
    return tensor;
}

int64_t ig_tensor_count(const ig_tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->dims[axis];
    return count;
}

bool ig_tensor_is_dense(const ig_tensor *tensor)
{
    int64_t stride = 1;
    for (int axis = tensor->rank; axis-- > 0;) {
        if (tensor->dims[axis] != 1 && tensor->strides[axis] != stride) return false;
        stride *= tensor->dims[axis];
    }
    return true;
}
