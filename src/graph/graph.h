/* The core IR: one SSA graph with fixed ranks, explicit broadcasts and symbolic dimensions.
 * Axes are logical, in ONNX's order; where elements lie is decided last, by ig_place. */
#ifndef IG_GRAPH_GRAPH_H
#define IG_GRAPH_GRAPH_H

#include "base/arena.h"
#include "base/blob.h"
#include "base/dtype.h"
#include "graph/scalar.h"
#include "ingot/layers.h"

#define IG_MAX_SPATIAL 3
/* Of regions within regions, which bounds every recursion over a graph. */
#define IG_MAX_NESTING 32
#define IG_MAX_ORIGINS 64

typedef struct ig_node ig_node;
typedef struct ig_region ig_region;

typedef struct {
    ingot_dtype dtype;
    int rank;
    ig_dim dims[INGOT_MAX_RANK];
} ig_type;

/* Where a value's elements lie in a buffer, counted in elements. Strides may be 0 or negative,
 * and are 0 on an axis whose size is the constant 1. */
typedef struct {
    int buffer;
    ig_dim offset;
    ig_dim strides[INGOT_MAX_RANK];
} ig_place;

typedef struct {
    uint32_t id;   /* dense within the graph, for side tables; 0 is no value's */
    bool varies;   /* depends on an input, a symbol, a region or a plugin */
    bool bypassed; /* a node that was given it reads what it was made from instead */
    ig_type type;
    ig_node *node;  /* NULL for the argument of a region */
    ig_place place; /* only in a placed graph */
} ig_value;

/* Operands are a node's first inputs; those that its programs read follow them. Wherever floats
 * are computed, the operands and results may be stored as any mix of FP32, FP16 and BF16. */
#define IG_OPS(X)                                                                                  \
    X(INPUT, input)                                                                                \
    X(CONST, const)                                                                                \
    X(DIMS, dims)       /* a small integer tensor of symbolic values */                            \
    X(MAP, map)         /* the epilogue alone; with FETCH, also every kind of gather */            \
    X(REDUCE, reduce)   /* the prologue folded over the extents, then the epilogue */              \
    X(RESHAPE, reshape) /* x */                                                                    \
    X(VIEW, view)       /* x */                                                                    \
    X(CONCAT, concat)   /* x... */                                                                 \
    X(MATMUL, matmul)   /* a [..., M, K], b [..., K, N], with the same leading axes; epilogue */   \
    X(CONV, conv)       /* x [N, C, ...], weights [M, C / groups, ...], bias [M]; epilogue */      \
    X(ATTENTION, attention)   /* queries [..., M, D], keys [..., L, D], values [..., L, E] */      \
    X(PAD, pad)               /* x; this and the next four are composites */                       \
    X(SOFTMAX, softmax)       /* x */                                                              \
    X(NORM, norm)             /* x: (x - mean) / sqrt(variance + epsilon) */                       \
    X(POOL, pool)             /* x [N, C, ...] */                                                  \
    X(RESIZE, resize)         /* x */                                                              \
    X(MASKED_MAX, masked_max) /* x [A, B, C], bool [A, B]; see graph/vision.h for these four */    \
    X(TOP_K, top_k)           /* x [A, B, C] */                                                    \
    X(NMS, nms)               /* boxes, scores, classes, the least score, the most IoU, a mask */  \
    X(FRAMES, frames)         /* a table of ingot_frame_row */                                     \
    X(SCATTER, scatter)       /* x, rows, updates; see graph/irregular.h for these four */         \
    X(PREFIX, prefix)         /* x [A, N, C] */                                                    \
    X(SORT, sort)             /* x [A, N, D] */                                                    \
    X(COMPACT, compact)       /* bool [N] */                                                       \
    X(PLUGIN, plugin)         /* any tensors, dense; see graph/plugin.h */                         \
    X(SIZES, sizes)           /* INT64 x, whose elements, clamped, become local symbols */         \
    X(IF, if)                 /* a bool scalar; regions: then, else */                             \
    X(LOOP, loop)             /* an INT64 trip limit, a bool, carried values; see ig_loop */

typedef enum {
#define X(NAME, name) IG_OP_##NAME,
    IG_OPS(X)
#undef X
        IG_OP_COUNT
} ig_op;

typedef struct {
    ig_blob *owner;
    const void *data; /* dense, row-major, at any alignment; NULL in a plan once it is packed */
} ig_const;

/* Source coordinate s is start[s] plus, for each result axis r with source[r] == s, step[r] times
 * coordinate r. That covers transposes, slices, flips, broadcasts and sliding windows.
 * ig_view_of gives an axis whose size is the constant 1 no source, so equal views compare equal. */
typedef struct {
    int source[INGOT_MAX_RANK]; /* -1, with a step of 0, for an axis that only repeats */
    ig_dim step[INGOT_MAX_RANK];
    ig_dim start[INGOT_MAX_RANK];
} ig_view;

typedef enum { IG_REDUCE_SUM, IG_REDUCE_PRODUCT, IG_REDUCE_MAX, IG_REDUCE_MIN } ig_reduce_kind;

/* The prologue's domain is the result's axes followed by the extents: INGOT_MAX_RANK at most. */
typedef struct {
    ig_reduce_kind kind;
    int rank;
    ig_dim extents[INGOT_MAX_RANK];
} ig_reduce;

/* Over the axes after the first two. Tap t of output o reads o * stride + t * dilation - before.
 * The result's type gives the output sizes; taps outside the input count for nothing. */
typedef struct {
    int rank; /* 0 to IG_MAX_SPATIAL */
    int64_t taps[IG_MAX_SPATIAL], stride[IG_MAX_SPATIAL], dilation[IG_MAX_SPATIAL];
    ig_dim before[IG_MAX_SPATIAL], after[IG_MAX_SPATIAL];
} ig_window;

/* There is always a bias, of x's register type: FP32 for FP32, FP16 and BF16.
 * Transposed: the weights are [C, M / groups, ...], and tap t of input i adds to output
 * i * stride + t * dilation - before.
 * Several results take consecutive ranges of the filters; the epilogue then reads no input and no
 * coordinate.
 * Quantized: x is INT8 or UINT8, the weights are INT8, and a fourth operand has a scale for each
 * filter. The exact sum of (x - zero_point) * weight is converted to FP32, multiplied by the scale
 * and added to the bias, each with its own rounding. */
typedef struct {
    ig_window window;
    int64_t groups;
    bool transposed, quantized;
    int zero_point;
    float added_zeroes; /* the share of the weights that a pass put in, which is no work of the
                           model's */
} ig_conv;

typedef enum { IG_POOL_MAX, IG_POOL_MEAN, IG_POOL_MEAN_WITH_PADDING } ig_pool_kind;

/* MEAN_WITH_PADDING also counts the taps in `before` and `after`, but none beyond them.
 * The mean of no taps is 0. */
typedef struct {
    ig_pool_kind kind;
    ig_window window;
} ig_pool;

typedef enum { IG_PAD_CONSTANT, IG_PAD_EDGE, IG_PAD_REFLECT, IG_PAD_WRAP } ig_pad_mode;

/* The result's type gives the other end. Either end may be negative, to crop. */
typedef struct {
    ig_pad_mode mode;
    ig_dim before[INGOT_MAX_RANK];
    ig_scalar fill;
} ig_pad;

typedef enum { IG_RESIZE_NEAREST, IG_RESIZE_LINEAR, IG_RESIZE_CUBIC } ig_resize_mode;
typedef enum {
    IG_HALF_PIXEL,
    IG_PYTORCH_HALF_PIXEL,
    IG_ALIGN_CORNERS,
    IG_ASYMMETRIC,
    IG_TF_HALF_PIXEL_FOR_NN
} ig_resize_mapping;
typedef enum { IG_HALF_DOWN, IG_HALF_UP, IG_ROUND_DOWN, IG_ROUND_UP } ig_resize_rounding;

/* ONNX's Resize, with source coordinates computed in FP32. */
typedef struct {
    ig_resize_mode mode;
    ig_resize_mapping mapping;
    ig_resize_rounding rounding;
    unsigned axes;                /* a bit for each axis that is resampled */
    float scales[INGOT_MAX_RANK]; /* 0: the output's size over the input's */
    float cubic_a;
    bool exclude_outside;
} ig_resize;

/* For softmax and norm. */
typedef struct {
    unsigned axes; /* a bit for each */
    float epsilon;
} ig_normalize;

typedef struct {
    ig_reduce_kind kind; /* of a prefix, or of a scatter that does not replace */
    bool replaces;       /* scatter */
    bool descending;     /* sort */
} ig_irregular;

typedef struct {
    const char *name; /* of a registered operator */
    uint32_t state_version;
    const void *state;
    size_t state_bytes;
} ig_custom;

/* How NMS measures two boxes: by their IoU, less (d^2 / c^2)^distance_power unless that is 0. */
typedef struct {
    ingot_box_format format;
    float distance_power;
} ig_overlap;

/* The model's nodes that a node came from, as indices of ig_graph.sources, ascending; the first
 * IG_MAX_ORIGINS of them. */
typedef struct {
    const uint32_t *sources;
    int count;
} ig_origin;

struct ig_node {
    ig_op op;
    ig_origin origin;
    ig_value **inputs, **outputs;
    int input_count, output_count;
    /* Of a reduce, or of attention, where it makes the scores [..., M, L] from their products. The
     * softmax of each row of scores then weights the values. */
    ig_program prologue;
    /* Never empty for map, reduce, matmul, conv and attention; optional for softmax and norm. */
    ig_program epilogue;
    ig_region *regions[2];
    union {
        ig_const constant;
        const ig_dim *contents; /* dims; sizes: the symbols */
        ig_reduce reduce;
        ig_view view;
        int concat_axis;
        ig_conv conv;
        ig_pad pad;
        ig_normalize normalize;
        ig_pool pool;
        ig_resize resize;
        ig_overlap overlap; /* nms */
        ingot_frame_target frames;
        ig_irregular irregular;
        ig_custom plugin;
    };
};

/* Nodes in running order. They may use the values of any region around them. */
struct ig_region {
    ig_region *parent;
    ig_dim entered; /* the local symbol that comes before all those made within */
    ig_node **nodes;
    ig_value **arguments, **results;
    int node_count, argument_count, result_count;
};

typedef struct {
    const char *name, *op_type;
} ig_source;

typedef struct {
    const char *name;
    ig_value *value;
} ig_named;

typedef struct {
    const char *key, *value;
} ig_metadata;

/* BROADCASTS: left is 1, or equals right. */
typedef enum { IG_GUARD_EQUAL, IG_GUARD_AT_MOST, IG_GUARD_BROADCASTS } ig_guard_kind;

/* What the model needs of its shapes and could not be proved; checked when shapes are set,
 * or when a run gives the local symbol `stage` its value. */
typedef struct {
    ig_guard_kind kind;
    ig_dim left, right, stage;
    ig_origin origin;
    const char *problem; /* such as "the shapes do not broadcast" */
    ig_type shapes[2];   /* shown in the error, unless the dtype is INGOT_NO_DTYPE */
} ig_guard;

typedef enum {
    IG_BUFFER_INPUT,
    IG_BUFFER_OUTPUT,
    IG_BUFFER_CONST,
    IG_BUFFER_SCRATCH,
    IG_BUFFER_HELD /* outlasts its segment: see passes/segments.c */
} ig_buffer_kind;

/* Every buffer starts at a multiple of 16 bytes on a GPU, and of its element size on a CPU. */
typedef struct {
    ig_buffer_kind kind;
    int index; /* of the input or the output */
    ig_dim bytes;
} ig_buffer;

typedef struct {
    ig_arena arena;
    ig_dims *dims;
    ig_region body; /* has no arguments or results of its own */
    uint32_t value_count;
    /* Each dimension of an input is a constant or a plain symbol. */
    ig_named *inputs, *outputs;
    ig_named *names; /* the model's other tensors; only in a graph as imported */
    ig_source *sources;
    ig_metadata *metadata;
    ig_guard *guards;
    int input_count, output_count, name_count, source_count, metadata_count, guard_count;
    /* A placed graph has buffers. Only its kernels do work: see ig_is_kernel. */
    ig_buffer *buffers;
    int buffer_count;
    bool is_segment; /* its inputs are values of another graph, and have any sizes */
    bool is_stored;  /* it was read from a file, or specialized from one that was */
    atomic_int references;
    ig_blob **blobs; /* kept alive for the constants */
    int blob_count;
} ig_graph;

/* Shares `dims`, or makes a new pool for NULL. NULL when memory runs out. */
ig_graph *ig_graph_create(ig_dims *dims);
ig_graph *ig_graph_retain(ig_graph *graph);
void ig_graph_release(ig_graph *graph);

const char *ig_op_name(ig_op op);
/* How many of a node's inputs are operands. */
int ig_operand_count(const ig_node *node);
/* Sizes, if and loop, for which a run stops to look at the data. */
bool ig_is_control(const ig_node *node);
/* False for control, and for leaves, reshape, view and concat, which in a placed graph only name
 * memory or sizes. */
bool ig_is_kernel(const ig_node *node);
/* Softmax or norm. */
bool ig_is_normalize(const ig_node *node);
/* The node that made the value, if it has this op; else NULL. */
ig_node *ig_made_by(const ig_value *value, ig_op op);
bool ig_same_shape(const ig_type *a, const ig_type *b);
/* False unless every dimension is a constant. `shape` may be NULL. */
bool ig_static_shape(const ig_dims *pool, const ig_type *type, ingot_shape *shape);
/* False unless the shape is static and its bytes can be counted. */
bool ig_static_bytes(const ig_dims *pool, const ig_type *type, size_t *bytes);
/* The domain of a reduce's prologue. */
ig_type ig_reduce_domain(const ig_node *node);
/* The domain of an attention's prologue. */
ig_type ig_scores_domain(const ig_node *node);

#endif
