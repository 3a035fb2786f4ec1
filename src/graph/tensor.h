/* A value at run time: an address, with sizes and strides in elements. */
#ifndef IG_GRAPH_TENSOR_H
#define IG_GRAPH_TENSOR_H

#include "graph/graph.h"

typedef struct {
    void *data; /* of the element at the origin */
    ingot_dtype dtype;
    int rank;
    int64_t dims[INGOT_MAX_RANK], strides[INGOT_MAX_RANK];
} ig_tensor;

/* Dense and row-major. */
ig_tensor ig_tensor_dense(const ig_type *type, const int64_t *dim_values, void *data);
ig_tensor ig_tensor_of_shape(ingot_dtype dtype, const ingot_shape *shape, void *data);
/* At the value's place in `buffer`. A NULL buffer gives NULL data. */
ig_tensor ig_tensor_placed(const ig_value *value, const int64_t *dim_values, void *buffer);
int64_t ig_tensor_count(const ig_tensor *tensor);
bool ig_tensor_is_dense(const ig_tensor *tensor);

#endif
