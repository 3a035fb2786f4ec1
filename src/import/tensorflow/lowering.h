/* What a lowering sees of its node. Where TensorFlow's operator is one of ONNX's, it is lowered as
 * that. The helpers return harmless values after a failure, as the builder's calls do. */
#ifndef IG_IMPORT_TENSORFLOW_LOWERING_H
#define IG_IMPORT_TENSORFLOW_LOWERING_H

#include "import/onnx/lowering.h"
#include "import/tensorflow/graph_def.h"

typedef struct ig_tf_detector ig_tf_detector;

typedef struct {
    ig_builder *b;
    ig_lowering *onnx; /* has no node of its own */
    ig_blob *file;
    const ig_tf_graph *graph;
    ig_tf_detector *detector; /* what the loops have shown so far */
    ig_tf_node *node;
    ig_value **inputs;
    int input_count;
    const char *alias; /* from the operator's row */
} ig_tf_lowering;

typedef struct {
    const char *name; /* as for ig_tf_is */
    /* Returns the first result, and puts any others in ig_tf_results. */
    ig_value *(*lower)(ig_tf_lowering *op);
    int least_inputs;
    const char *alias; /* ONNX's operator, or what else tells apart those that share a lowering */
} ig_tf_operator;

/* Each family's file has its rows, which end with a NULL name. */
extern const ig_tf_operator ig_tf_arithmetic[], ig_tf_leaves[], ig_tf_moves[], ig_tf_resizing[],
    ig_tf_slicing[], ig_tf_windows[];

/* NULL if it is not supported. */
const ig_tf_operator *ig_tf_operator_of(const ig_tf_node *node);
/* Room for the node's results; NULL on failure. */
ig_value **ig_tf_results(ig_tf_lowering *op, int64_t count);
/* NULL unless the node is lowered and has that output. */
ig_value *ig_tf_value(ig_tf_edge edge);

/* ---- Attributes ---- */

enum { IG_TF_MAX_LIST = 2 * INGOT_MAX_RANK };

typedef struct {
    int count;
    int64_t items[IG_TF_MAX_LIST];
} ig_tf_list;

/* Also reads a bool. */
int64_t ig_tf_int(const ig_tf_node *node, const char *name, int64_t otherwise);
float ig_tf_float(const ig_tf_node *node, const char *name, float otherwise);
const char *ig_tf_string(ig_tf_lowering *op, const ig_tf_node *node, const char *name,
                         const char *otherwise);
/* Empty if it is absent. */
ig_tf_list ig_tf_ints(ig_tf_lowering *op, const char *name);
/* INGOT_NO_DTYPE for `otherwise` makes it required. */
ingot_dtype ig_tf_dtype(ig_tf_lowering *op, const char *name, ingot_dtype otherwise);
/* False if its rank is unknown. An unknown size is negative. */
bool ig_tf_shape(ig_tf_lowering *op, const char *name, ingot_shape *shape);
/* The value of a Const. */
ig_value *ig_tf_tensor(ig_tf_lowering *op, const ig_tf_node *node);

/* ---- Building blocks ---- */

#define IG_TF_INT(key, value) ((ig_onnx_attribute){key, .type = IG_ONNX_INT, .integer = (value)})
/* The inputs end with NULL. `attribute` may be NULL. */
ig_value *ig_tf_as_onnx(ig_tf_lowering *op, const char *type, ig_value *const *inputs,
                        const ig_onnx_attribute *attribute);
#define IG_TF_ONNX(op, type, ...) ig_tf_as_onnx(op, type, (ig_value *[]){__VA_ARGS__, NULL}, NULL)
/* As the operator of its row's alias, on the same inputs. */
ig_value *ig_tf_lower_alias(ig_tf_lowering *op);
/* An INT64 tensor of these. */
ig_value *ig_tf_vector(ig_tf_lowering *op, const ig_dim *items, int count);
/* The integers of x, of which there must be `count`; NULL on failure. */
const ig_dim *ig_tf_sizes(ig_tf_lowering *op, ig_value *x, const char *name, int count);
/* The constant axis that x holds, counted from the end if it is negative. */
int ig_tf_axis(ig_tf_lowering *op, ig_value *x, int rank);
/* Whether the node's "data_format" has the channels last, as it does by default. */
bool ig_tf_has_channels_last(ig_tf_lowering *op);
/* [N, ..., C] to [N, C, ...], and back. They only make views. */
ig_value *ig_tf_channels_second(ig_builder *b, ig_value *x);
ig_value *ig_tf_channels_last(ig_builder *b, ig_value *x);

/* ---- Shared by families ---- */

/* For a BatchToSpaceND that ends a dilated convolution, that convolution; else NULL. */
ig_value *ig_tf_dilated_conv(ig_tf_lowering *op, const ig_dim *block, const ig_dim *crops,
                             int rank);
/* As the ResizeBilinear or ResizeNearestNeighbor `node`, of x [N, H, W, C]. */
ig_value *ig_tf_resize(ig_tf_lowering *op, const ig_tf_node *node, ig_value *x, ig_value *size);

#endif
