/* The fixed part of the kernels' arguments. Both the host's C and the kernels include this.
 * A kernel takes one of these followed by its Operands, which the host writes for each step. */

/* Always three spatial axes, outermost first; those that a convolution lacks have size 1. */
typedef struct {
    int pixels, channels, filters; /* of the result, of a group's input and of a group's result */
    int packed_filters;            /* a group's, with padding */
    int in[3], out[3], taps[3], stride[3], dilation[3], before[3];
    long long image_stride, in_strides[3];
} ig_conv_geometry;

typedef struct {
    ig_conv_geometry g;
    const void *x, *weights;
    const float *bias;
} ig_conv_arguments;

/* Of the kernels that gather their own pixels. `parts` blocks share the depth of each tile. */
typedef struct {
    ig_conv_arguments conv;
    float *partials; /* or integers: [part][pixel][group][packed filter] */
    int groups, steps, parts, unused;
} ig_gather_arguments;

enum { IG_LOAD_ROWS, IG_LOAD_IM2COL_2D, IG_LOAD_IM2COL_3D };

/* Follows the tensor map of x. */
typedef struct {
    ig_conv_arguments conv;
    int load, channel_blocks, steps, column_tiles, tiles, unused;
} ig_wgmma_arguments;

enum { IG_MAX_BATCH_AXES = 6 };

typedef struct {
    const void *data;
    long long batch_strides[IG_MAX_BATCH_AXES], outer_stride, depth_stride;
} ig_matrix_operand;

typedef struct {
    ig_matrix_operand left, right;
    int batch_dims[IG_MAX_BATCH_AXES]; /* innermost first */
    int batch_rank, rows, columns, depth;
} ig_matmul_arguments;

typedef struct {
    void *summaries; /* [part][item], then those of the whole items */
    long long parts;
} ig_normalize_arguments;

typedef struct {
    void *data;
    long long strides[4];
    int dims[4];
} ig_strided;

/* Of the vision ops. */
typedef struct {
    ig_strided tensors[9]; /* the inputs, then the results */
    void *workspace;
    long long workspace_stride; /* bytes for each block */
    /* Of frames. The matrices are for the NV12 formats, each an ig_colour_matrix. */
    float scale[3], shift[3], fill, matrices[3][6];
    float distance_power; /* of NMS */
} ig_vision_arguments;

enum { IG_NMS_BOX_BYTES = 24, IG_NMS_BEST_KEYS = 4096 };

/* One level of a prefix or a compaction: [outers, length, columns]. */
typedef struct {
    ig_strided tensors[3];
    void *level;  /* NULL for the input and the result */
    void *totals; /* the next level, which has an element for each chunk */
    long long outers, length, columns, chunks, chunk_length;
} ig_prefix_pass;

/* Of a sort or a scatter. */
typedef struct {
    ig_strided tensors[4], keys; /* keys are [rows, length, columns] */
    const void *from;
    void *to;
    long long width, runs, kept; /* a row has `runs` runs, which start `width` apart */
} ig_sort_pass;
