/* Building a network layer by layer.
 *
 * A network remembers its first error. From then on each call gives NULL, and each accepts NULL, so
 * only ingot_network_status (or the build) needs checking. Tensors belong to their network. An
 * operand that may be left out is NULL. Sizes may be dynamic wherever nothing else is said.
 * A negative axis counts from the end. Operands broadcast as NumPy's do, and must have one type. */
#ifndef INGOT_LAYERS_H
#define INGOT_LAYERS_H

#include "ingot/network.h"
#include "ingot/weights.h"

typedef struct ingot_tensor ingot_tensor;

INGOT_API ingot_status ingot_network_create(ingot_network **out, ingot_error *error);
INGOT_API ingot_status ingot_network_status(const ingot_network *network, ingot_error *error);
INGOT_API void ingot_network_add_output(ingot_network *network, const char *name, ingot_tensor *x);

/* Under this name the tensor can be found, made an output by the options and, if it is a constant,
 * refitted. Reports and errors give the name to the layer that made it. Returns x. */
INGOT_API ingot_tensor *ingot_network_name_tensor(ingot_network *network, const char *name,
                                                  ingot_tensor *x);

INGOT_API ingot_dtype ingot_tensor_dtype(const ingot_tensor *x);
INGOT_API ingot_shape ingot_tensor_shape(const ingot_network *network, const ingot_tensor *x);

/* ---- Leaves ---- */

/* Dynamic dimensions of one name are equal. An input with a dimension of 0 takes no memory, and
 * serves to hand the network sizes. */
INGOT_API ingot_tensor *ingot_add_input(ingot_network *network, const ingot_tensor_info *info);
/* Copies the data. */
INGOT_API ingot_tensor *ingot_add_constant(ingot_network *network, ingot_dtype dtype,
                                           const ingot_shape *shape, const void *data);
/* A constant with that entry's name and elements, as FP32 for any float. One size of `shape` may be
 * -1, to take what is left. A NULL shape is the entry's own. */
INGOT_API ingot_tensor *ingot_add_weight(ingot_network *network, const ingot_weights *weights,
                                         const char *name, const ingot_shape *shape);
INGOT_API ingot_tensor *ingot_add_scalar(ingot_network *network, ingot_dtype dtype, double value);
/* Of x's shape: each element's index on the axis. */
INGOT_API ingot_tensor *ingot_add_indices(ingot_network *network, ingot_tensor *x, int axis,
                                          ingot_dtype dtype);
/* A scalar: the size of x's axis. */
INGOT_API ingot_tensor *ingot_add_size(ingot_network *network, ingot_tensor *x, int axis,
                                       ingot_dtype dtype);

/* ---- Arithmetic ---- */

typedef enum {
    INGOT_NEG = 0,
    INGOT_ABS = 1,
    INGOT_FLOOR = 2,
    INGOT_CEIL = 3,
    INGOT_ROUND = 4,
    INGOT_SQRT = 5,
    INGOT_EXP = 6,
    INGOT_LOG = 7,
    INGOT_TANH = 8,
    INGOT_SIGMOID = 9,
    INGOT_NOT = 10,
    INGOT_ERF = 11,
    INGOT_SIN = 12,
    INGOT_COS = 13
} ingot_unary_op;

typedef enum {
    INGOT_ADD = 0,
    INGOT_SUB = 1,
    INGOT_MUL = 2,
    INGOT_DIV = 3,
    INGOT_POW = 4,
    INGOT_MIN = 5,
    INGOT_MAX = 6,
    INGOT_AND = 7,
    INGOT_OR = 8,
    INGOT_EQUAL = 9,
    INGOT_LESS = 10,
    INGOT_GREATER = 11,
    INGOT_XOR = 12
} ingot_binary_op;

typedef enum {
    INGOT_REDUCE_SUM = 0,
    INGOT_REDUCE_MAX = 1,
    INGOT_REDUCE_MIN = 2,
    INGOT_REDUCE_PRODUCT = 3,
    INGOT_REDUCE_MEAN = 4
} ingot_reduce_op;

INGOT_API ingot_tensor *ingot_add_unary(ingot_network *network, ingot_unary_op op, ingot_tensor *x);
INGOT_API ingot_tensor *ingot_add_binary(ingot_network *network, ingot_binary_op op,
                                         ingot_tensor *x, ingot_tensor *y);
INGOT_API ingot_tensor *ingot_add_select(ingot_network *network, ingot_tensor *condition,
                                         ingot_tensor *yes, ingot_tensor *no);
/* Floats become integers by truncation, and saturate. */
INGOT_API ingot_tensor *ingot_add_cast(ingot_network *network, ingot_tensor *x, ingot_dtype dtype);
/* The axis stays, with size 1. */
INGOT_API ingot_tensor *ingot_add_reduce(ingot_network *network, ingot_reduce_op op,
                                         ingot_tensor *x, int axis);
INGOT_API ingot_tensor *ingot_add_softmax(ingot_network *network, ingot_tensor *x, int axis);

/* [..., M, K] by [..., K, N]. */
INGOT_API ingot_tensor *ingot_add_matmul(ingot_network *network, ingot_tensor *x, ingot_tensor *y);

/* ---- Layers of neural networks. x is [batch, channels, ...], and weights lie as in PyTorch ----
 */

typedef enum {
    INGOT_RELU = 0,
    INGOT_RELU6 = 1,
    INGOT_SILU = 2,
    INGOT_MISH = 3,
    INGOT_GELU = 4, /* the exact one */
    INGOT_SOFTPLUS = 5,
    INGOT_HARD_SIGMOID = 6, /* x / 6 + 0.5, within 0 and 1 */
    INGOT_HARD_SWISH = 7
} ingot_activation;

/* Over 1 to 3 axes after the first two. Nothing has a default: a stride or a dilation of 0 is an
 * error. Output sizes round down. */
typedef struct {
    int rank;
    int64_t size[3], stride[3], dilation[3], pad_before[3], pad_after[3];
} ingot_window;

/* The same on each of two axes and on all sides, with a dilation of 1. */
INGOT_API ingot_window ingot_square_window(int64_t size, int64_t stride, int64_t padding);

typedef enum {
    INGOT_POOL_MAX = 0,
    INGOT_POOL_MEAN = 1,             /* of the elements within x */
    INGOT_POOL_MEAN_WITH_PADDING = 2 /* the padding counts as zeroes, as by default in PyTorch */
} ingot_pool_op;

INGOT_API ingot_tensor *ingot_add_activation(ingot_network *network, ingot_activation kind,
                                             ingot_tensor *x);
INGOT_API ingot_tensor *ingot_add_leaky_relu(ingot_network *network, ingot_tensor *x, float slope);
/* `slopes` is [channels]. */
INGOT_API ingot_tensor *ingot_add_prelu(ingot_network *network, ingot_tensor *x,
                                        ingot_tensor *slopes);
/* `weights` is [filters, channels / groups, size...], and `bias`, if any, [filters]. */
INGOT_API ingot_tensor *ingot_add_conv(ingot_network *network, ingot_tensor *x,
                                       ingot_tensor *weights, ingot_tensor *bias,
                                       ingot_window window, int64_t groups);
/* `weights` is [channels, filters / groups, size...]. The padding is cut from the result, so
 * PyTorch's output padding is a smaller, even negative, `pad_after`. */
INGOT_API ingot_tensor *ingot_add_transposed_conv(ingot_network *network, ingot_tensor *x,
                                                  ingot_tensor *weights, ingot_tensor *bias,
                                                  ingot_window window, int64_t groups);
/* x is [..., inputs], `weights` [outputs, inputs], and `bias`, if any, [outputs]. */
INGOT_API ingot_tensor *ingot_add_linear(ingot_network *network, ingot_tensor *x,
                                         ingot_tensor *weights, ingot_tensor *bias);
INGOT_API ingot_tensor *ingot_add_pool(ingot_network *network, ingot_pool_op op, ingot_tensor *x,
                                       ingot_window window);
/* Over all axes after the first two, which stay with size 1. */
INGOT_API ingot_tensor *ingot_add_global_pool(ingot_network *network, ingot_pool_op op,
                                              ingot_tensor *x);
/* x * scale + shift. Each is [channels], and either may be left out. */
INGOT_API ingot_tensor *ingot_add_scale(ingot_network *network, ingot_tensor *x,
                                        ingot_tensor *scale, ingot_tensor *shift);
/* With stored statistics. All four are [channels]. */
INGOT_API ingot_tensor *ingot_add_batch_norm(ingot_network *network, ingot_tensor *x,
                                             ingot_tensor *scale, ingot_tensor *shift,
                                             ingot_tensor *mean, ingot_tensor *variance,
                                             float epsilon);
/* (x - mean) / sqrt(variance + epsilon) over the axes from `first_axis` on: 2 for an instance norm,
 * -1 for the usual layer norm. It has no scale or shift. */
INGOT_API ingot_tensor *ingot_add_norm(ingot_network *network, ingot_tensor *x, int first_axis,
                                       float epsilon);
/* The same within each group of channels. */
INGOT_API ingot_tensor *ingot_add_group_norm(ingot_network *network, ingot_tensor *x,
                                             int64_t groups, float epsilon);

/* ---- Padding and resizing ---- */

typedef enum { INGOT_PAD_ZEROES = 0, INGOT_PAD_EDGE = 1, INGOT_PAD_REFLECT = 2 } ingot_pad_mode;

/* As PyTorch's interpolate. */
typedef enum {
    INGOT_RESIZE_NEAREST = 0,
    INGOT_RESIZE_LINEAR = 1,
    INGOT_RESIZE_LINEAR_ALIGN_CORNERS = 2,
    INGOT_RESIZE_CUBIC = 3,
    INGOT_RESIZE_CUBIC_ALIGN_CORNERS = 4
} ingot_resize_mode;

/* A number for each axis of x; a negative one crops. */
INGOT_API ingot_tensor *ingot_add_pad(ingot_network *network, ingot_pad_mode mode, ingot_tensor *x,
                                      const int64_t *before, const int64_t *after);
/* Pads with zeroes, or crops, the axes after the first two to the sizes of `like`. Half of each
 * difference, rounded down, goes before. */
INGOT_API ingot_tensor *ingot_add_pad_like(ingot_network *network, ingot_tensor *x,
                                           ingot_tensor *like);
/* These three resize the axes after the first two: by a whole factor, to a size for each, and to
 * the sizes of `like`. */
INGOT_API ingot_tensor *ingot_add_upsample(ingot_network *network, ingot_resize_mode mode,
                                           ingot_tensor *x, int64_t factor);
INGOT_API ingot_tensor *ingot_add_resize(ingot_network *network, ingot_resize_mode mode,
                                         ingot_tensor *x, const int64_t *sizes);
INGOT_API ingot_tensor *ingot_add_resize_like(ingot_network *network, ingot_resize_mode mode,
                                              ingot_tensor *x, ingot_tensor *like);

/* ---- Any other layer ---- */

/* Integers are INT64 and floats FP32, of rank 0 or as a list. A string is UINT8, and has a
 * terminator after its last element. */
typedef struct {
    const char *name;
    ingot_dtype dtype;
    ingot_shape shape;
    const void *data;
} ingot_attribute;

/* An operator of ONNX's, such as "LSTM" or "DepthToSpace", with its meaning and defaults in that
 * opset. It may have no subgraph. A list of strings is UINT8 [count, room], each with a terminator.
 * On failure the outputs are NULL. */
INGOT_API void ingot_add_operator(ingot_network *network, const char *op_type, int opset,
                                  ingot_tensor *const *inputs, size_t input_count,
                                  const ingot_attribute *attributes, size_t attribute_count,
                                  ingot_tensor **outputs, size_t output_count);

/* ---- Moving elements; none of the first five costs a copy where strides can do it ---- */

/* An entry of 0 keeps that axis of x, and one of -1 takes what is left. */
INGOT_API ingot_tensor *ingot_add_reshape(ingot_network *network, ingot_tensor *x,
                                          const ingot_shape *shape);
/* Axis i of the result is axis order[i] of x. */
INGOT_API ingot_tensor *ingot_add_transpose(ingot_network *network, ingot_tensor *x,
                                            const int *order);
/* `count` elements from `start`; a count of -1 goes to the end. */
INGOT_API ingot_tensor *ingot_add_slice(ingot_network *network, ingot_tensor *x, int axis,
                                        int64_t start, int64_t count);
/* Every `step`th element from `start` to the end. */
INGOT_API ingot_tensor *ingot_add_strided_slice(ingot_network *network, ingot_tensor *x, int axis,
                                                int64_t start, int64_t step);
INGOT_API ingot_tensor *ingot_add_concat(ingot_network *network, ingot_tensor *const *parts,
                                         size_t count, int axis);
/* As NumPy's take_along_axis: INT32 or INT64 indices of x's rank, which broadcast with x on the
 * other axes. An index out of range takes the nearest element. */
INGOT_API ingot_tensor *ingot_add_take(ingot_network *network, ingot_tensor *x,
                                       ingot_tensor *indices, int axis);
/* Stretches part of x's last two axes, bilinearly, to the last two sizes of `size`. `region` is
 * FP32 [4]: left, top, right and bottom, where x's pixels have their edges at whole numbers. The
 * result is FP32. */
INGOT_API ingot_tensor *ingot_add_resample(ingot_network *network, ingot_tensor *x,
                                           ingot_tensor *region, ingot_tensor *size);

/* ---- Choosing; of equals the first wins, and a NaN loses to any number ---- */

typedef struct {
    ingot_tensor *values, *indices; /* FP32 and INT32 */
} ingot_choice;

/* INT32; the axis stays, with size 1. It fuses with the arithmetic or resampling before it. */
INGOT_API ingot_tensor *ingot_add_argmax(ingot_network *network, ingot_tensor *x, int axis);
/* The largest along the last axis, which goes, of the rows where the bool `mask` is set. The other
 * rows are not read, and give minus infinity at index 0. A NULL mask with no error takes all rows.
 */
INGOT_API ingot_choice ingot_add_masked_max(ingot_network *network, ingot_tensor *x,
                                            ingot_tensor *mask);
/* The k largest along the last axis, largest first. */
INGOT_API ingot_choice ingot_add_top_k(ingot_network *network, ingot_tensor *x, int64_t k);

typedef enum {
    INGOT_BOX_CORNERS = 0, /* x1, y1, x2, y2 */
    INGOT_BOX_CENTRE = 1   /* x, y, width, height */
} ingot_box_format;

typedef struct {
    ingot_tensor *indices; /* INT32 [batch, limit]: the boxes kept, best first, then -1 */
    ingot_tensor *counts;  /* INT32 [batch] */
    ingot_tensor *cut;     /* bool [batch]: whether the limit left out a box that would be kept */
} ingot_kept_boxes;

/* Greedy non-maximum suppression of float `boxes` [batch, count, 4], with float `scores` and INT32
 * `classes` [batch, count]. Every box that scores over the FP32 scalar `min_score` takes part. One
 * is dropped if its IoU with a kept box of its class is over the FP32 scalar `max_iou`. NULL
 * classes with no error put all in one class.
 * With scores [batch, count, labels], each score is a candidate of its own, whose index is
 * box * labels + label, and the classes broadcast to the scores. */
INGOT_API ingot_kept_boxes ingot_add_nms(ingot_network *network, ingot_tensor *boxes,
                                         ingot_box_format format, ingot_tensor *scores,
                                         ingot_tensor *classes, ingot_tensor *min_score,
                                         ingot_tensor *max_iou, int64_t limit);
/* The same, but (d^2 / c^2)^power is taken off each IoU, where d is the distance between the two
 * centres and c the diagonal of the box around both. A power of 0 takes nothing off. */
INGOT_API ingot_kept_boxes ingot_add_distance_nms(ingot_network *network, ingot_tensor *boxes,
                                                  ingot_box_format format, ingot_tensor *scores,
                                                  ingot_tensor *classes, ingot_tensor *min_score,
                                                  ingot_tensor *max_iou, float power,
                                                  int64_t limit);

/* ---- Pictures ---- */

/* Bytes. NV12 is read as BT.601 with the limited range; the other two are for BT.709 and for the
 * full range that JPEG uses. */
typedef enum {
    INGOT_PIXELS_RGB = 0,
    INGOT_PIXELS_BGR = 1,
    INGOT_PIXELS_GREY = 2,
    INGOT_PIXELS_NV12 = 3,
    INGOT_PIXELS_NV12_BT709 = 4,
    INGOT_PIXELS_NV12_FULL = 5
} ingot_pixel_format;

/* A row of the table that ingot_add_frames reads: INGOT_FRAME_FIELDS numbers of INT64. */
typedef struct {
    int64_t pixels, stride; /* the address, in the device's memory, and bytes from row to row */
    int64_t chroma, chroma_stride; /* the same for NV12's second plane */
    int64_t width, height;         /* a frame with no pixels gives only the fill */
    int64_t format;                /* an ingot_pixel_format */
    /* Where the whole frame goes, in pixels of the result. What falls outside is cropped. */
    int64_t left, top, scaled_width, scaled_height;
} ingot_frame_row;

#define INGOT_FRAME_FIELDS 11

/* What of a frame and of its scaled copy coincide. */
typedef enum {
    INGOT_SAMPLE_EDGES = 0,  /* the outer edges, as in OpenCV and PyTorch */
    INGOT_SAMPLE_CORNERS = 1 /* the centres of the corner pixels, as in Darknet */
} ingot_sampling;

/* Channel c of the result is byte * scale[c] + shift[c]; around the frame, the byte is `fill`. */
typedef struct {
    ingot_pixel_format channels; /* RGB, BGR or GREY */
    ingot_dtype dtype;           /* FP32, FP16, BF16, or UINT8, which is rounded */
    float scale[3], shift[3], fill;
    ingot_sampling sampling;
} ingot_frame_target;

/* Frames of any sizes and formats to one tensor [frames, channels, height, width] in one step,
 * scaled bilinearly. `table` is INT64 [frames, INGOT_FRAME_FIELDS], and its addresses are trusted.
 * The height and width are the last two sizes of `size`. A transposition after it is free. */
INGOT_API ingot_tensor *ingot_add_frames(ingot_network *network, ingot_tensor *table,
                                         ingot_tensor *size, const ingot_frame_target *target);

#endif
