/* The routines that are compiled once for each instruction set, from simd/. */
#ifndef IG_BACKEND_CPU_ISA_H
#define IG_BACKEND_CPU_ISA_H

#include "backend/cpu/tile.h"
#include "graph/scalar.h"

#define IG_CACHE_LINE 64
#define IG_LINE_FLOATS 16

/* ---- Elementwise ---- */

/* Several scalar ops done as one, on FP32 but for the last three. */
typedef enum {
    IG_UNFUSED,
    IG_FUSED_CLAMP,        /* to [low, high] */
    IG_FUSED_LEAKY,        /* x < 0 ? x * slope : x */
    IG_FUSED_SIGMOID_GATE, /* x * (gain * f(x * slope + shift) + lift), f being the sigmoid... */
    IG_FUSED_ERF_GATE,
    IG_FUSED_CLAMP_GATE,
    IG_FUSED_DEQUANTIZE, /* (an integer x - shift) * slope */
    IG_FUSED_QUANTIZE,   /* round(x * slope, clamped to whole bounds) + shift, as a byte */
    IG_FUSED_TRUNCATE,   /* a cast to the integers from low to high, 32 bits at most */
    IG_FUSED_COUNT
} ig_fused;

typedef struct {
    ig_fused kind;
    float low, high, slope, shift, gain, lift;
} ig_activation;

typedef struct ig_operation ig_operation;

/* Tiles are of held types, with column strides of 0 or 1. `out` may be the first argument. */
typedef void (*ig_operation_fn)(const ig_operation *operation, const ig_tile *out,
                                const ig_tile *args, ig_extent size);

struct ig_operation {
    ig_operation_fn run;
    ig_scalar_op op;
    ingot_dtype type, arg_type;
    int arg_count;
    ig_activation activation;
};

/* ---- Products and windows ---- */

/* The epilogues that kernels do themselves: a residual, an activation and a narrower type. */
typedef struct {
    ingot_dtype dtype, residual_dtype; /* FP32, BF16 or bytes */
    int64_t bytes, residual_bytes;     /* of an element; 0 without a residual */
    bool is_simple; /* at most a residual of the results' type, then a clamp or a gate by one */
    bool adds_last; /* the residual comes after the activation */
    ig_activation activation;
    ig_activation dequantize, quantize; /* for a residual of bytes, and for such results */
} ig_finish;

extern const ig_finish ig_only_store;

/* Where rows of sums go. Strides are in bytes. */
typedef struct {
    char *data;
    const char *residual;
    int64_t stride, residual_stride;
    const float *scales, *biases; /* to make floats of integer sums first; or NULL */
    const ig_finish *finish;
} ig_destination;

static inline ig_destination ig_to_floats(float *data, int64_t row_floats)
{
    return (ig_destination){.data = (char *)data,
                            .stride = row_floats * (int64_t)sizeof(float),
                            .finish = &ig_only_store};
}

/* For a copy of `origin`, points it at a row and a column of that. */
static inline void ig_move_destination(ig_destination *to, const ig_destination *origin,
                                       int64_t row, int64_t col)
{
    const ig_finish *finish = origin->finish;
    to->data = origin->data + row * origin->stride + col * finish->bytes;
    if (origin->residual)
        to->residual =
            origin->residual + row * origin->residual_stride + col * finish->residual_bytes;
    if (!origin->scales) return;
    to->scales = origin->scales + col;
    to->biases = origin->biases + col;
}

/* Rows of a block lie too far apart for the processor to foresee. */
static inline void ig_prefetch_destination(const ig_destination *to, ig_extent size)
{
    const int64_t bytes = size.cols * to->finish->bytes;
    for (int64_t r = 0; to->stride != bytes && r < size.rows; r++) {
        for (int64_t at = 0; at < bytes; at += IG_CACHE_LINE) {
            __builtin_prefetch(to->data + r * to->stride + at, 1);
            if (to->residual) __builtin_prefetch(to->residual + r * to->residual_stride + at);
        }
    }
}

/* What each row of results reads: sources[tap * stride + row] is a run of channels. */
typedef struct {
    const char **sources;
    int64_t stride, count;
} ig_taps;

#define IG_MAX_PANEL_WIDTH 64
#define IG_MAX_PANEL_VECTORS 4
#define IG_MAX_TILE_ROWS 8

/* A few rows times a stretch of one panel of weights, which is a few vectors wide. */
typedef struct {
    ig_taps taps;
    int64_t first, depth, step; /* a run's elements are first, first + step... */
    const float *weights;       /* [tap][depth][the panel's width] */
    const float *start;         /* what the sums begin from, in whole panel rows */
    int64_t start_stride;
    const char *ahead; /* prefetched, moving on by `ahead_step` bytes for each row of weights */
    int64_t ahead_step;
    int64_t cols;
    ig_destination to;
} ig_product_tile;

typedef void (*ig_product_fn)(const ig_product_tile *tile);

typedef struct {
    int rows;                                /* of a full tile; 0 if there is no such panel */
    int efficiency;                          /* roughly, in percent of the peak */
    ig_product_fn by_rows[IG_MAX_TILE_ROWS]; /* for 1 row, 2 rows... */
} ig_panel_kernels;

/* A matrix unit takes two squares of this many rows by two of this many columns at once, and this
 * many words of the depth. */
#define IG_SQUARE 16

/* A whole block for a matrix unit. Panels are two squares wide, and their depth is padded. */
typedef struct {
    ig_taps taps;
    int64_t first, depth;
    const float *packed;
    const char *ahead; /* prefetched on the way */
    int64_t ahead_bytes;
    ig_extent size;
    ig_destination to;
    void *scratch;
} ig_square_block;

typedef struct {
    int lanes;
    ig_panel_kernels by_vectors[IG_MAX_PANEL_VECTORS]; /* 1 vector wide, 2 vectors... */
    /* NULL without a matrix unit; with one, there are no `by_rows`. */
    void (*multiply_squares)(const ig_square_block *block);
    size_t (*square_scratch_bytes)(int64_t taps, int64_t depth);
} ig_panels;

/* Pixels of at most half a vector of channels, times as few filters. Pixels lie end to end, as do
 * the rows of the destination. */
typedef struct {
    const float *pixels;
    const float *panel; /* one vector wide: the biases, then a row for each channel */
    int64_t count, channels, filters;
    ig_destination to;
} ig_narrow_block;

/* X(taps, stride) along the last axis. */
#define IG_STRIP_SHAPES(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
#define IG_STRIP_SHAPE_COUNT 5
#define IG_MAX_STRIP_TAPS 7
#define IG_MAX_STRIP_LINES 27
#define IG_STRIP_RESULTS 8 /* that are computed at once */

/* Results of a depthwise layer that follow one another along the last axis. */
typedef struct {
    /* Each row of the input that they read, with the weights of its first tap. */
    struct {
        const char *pixels;
        const float *weights;
    } lines[IG_MAX_STRIP_LINES];
    int line_count;
    const float *biases; /* readable to whole vectors, as the weights are */
    int64_t weight_stride;
    int64_t first;               /* the pixel of the first result's first tap; it may be padding */
    int64_t width, pixel_stride; /* of a line, in pixels; in bytes */
    ig_extent size;
    ig_destination to;
} ig_strip;

typedef void (*ig_strip_fn)(const ig_strip *strip);

/* The kernels of quantized convolutions, or of those in BF16: see words.h. */
typedef struct {
    const char *name;
    int word_channels; /* 2 or 4 */
    int level_offset;  /* that they take off each unsigned level */
    ig_panels panels;
} ig_word_isa;

/* A tile of 4x4 results is evaluated at 0, at these two points and their negatives, and at
 * infinity. They magnify rounding errors several times less than the usual 1 and 2. */
#define IG_WINOGRAD_NEAR 0.625f
#define IG_WINOGRAD_FAR 1.5f
#define IG_WINOGRAD_SPAN 6

/* Points are `stride` floats apart. Both write whole vectors. */
typedef struct {
    /* Pixels are FP32 or BF16. */
    void (*spread)(const char *const *pixels, ingot_dtype dtype, int64_t channels, float *to,
                   int64_t stride);
    /* Results are IG_MAX_PANEL_WIDTH floats apart. */
    void (*gather)(const float *sums, int64_t stride, const float *bias, int64_t cols, float *to);
} ig_winograd_routines;

/* A run of pixels for each tap and channel, times [1 + depth][filter] weights, the biases first.
 * Runs and sums have room for whole multiples of `planar_pixels`. */
typedef struct {
    const float *const *runs;
    const float *weights;
    int64_t depth, filters, pixels;
    float *sums; /* [filter][pixel] */
    int64_t sum_stride;
} ig_planar_block;

typedef enum {
    IG_WINDOW_DEPTHWISE, /* weights [1 + tap][col], the biases first, readable to whole vectors */
    IG_WINDOW_BLEND,     /* weights [tap][row] */
    IG_WINDOW_MAX,
    IG_WINDOW_KINDS
} ig_window_kind;

/* Each column of a result comes from the same column of its taps, of which there is at least one.
 */
typedef struct {
    ig_taps taps;
    ingot_dtype dtype; /* FP32 or BF16; for a maximum, UINT8 too */
    const float *weights;
    int64_t weight_stride;
    ig_extent size;
    ig_destination to;
} ig_window_block;

typedef void (*ig_row_fn)(float *out, const float *x, int64_t count, float epsilon);

typedef struct ig_isa {
    const char *name;
    int lanes;
    const struct ig_isa *half; /* with half the lanes, for narrow layers; or NULL */
    /* By op, for FP32 arguments; SELECT, AND, OR and XOR serve all that is held as INT32.
     * NULL where there is none. */
    ig_operation_fn floats[IG_SCALAR_OP_COUNT];
    ig_operation_fn fused[IG_FUSED_COUNT];
    ig_move_fn load_f16, store_f16, load_bf16, store_bf16;
    ig_panels panels;
    const ig_word_isa *integers, *bf16; /* `bf16` is NULL without instructions for it */
    /* Rows of `sums` are `stride` floats apart. */
    void (*finish)(const ig_destination *to, const float *sums, int64_t stride, ig_extent size);
    ig_winograd_routines winograd[2]; /* for tiles of 2x2, and of 4x4 */
    void (*planar)(const ig_planar_block *block);
    int planar_pixels;
    void (*narrow)(const ig_narrow_block *block);
    void (*windows[IG_WINDOW_KINDS])(const ig_window_block *block);
    ig_strip_fn strips[IG_STRIP_SHAPE_COUNT];
    const ig_strip_fn *bf16_strips; /* if there is `bf16` */
    ig_row_fn softmax, norm;
    /* Down each column, in place. It works on the columns up to a whole vector. */
    void (*softmax_cols)(float *x, ig_extent size, int64_t stride);
} ig_isa;

/* These lack `integers` and `bf16`. */
extern const ig_isa ig_isa_baseline, ig_isa_avx2, ig_isa_avx512;
extern const ig_word_isa ig_integers_baseline, ig_integers_dotprod, ig_integers_avx2,
    ig_integers_avxvnni, ig_integers_avx512vnni, ig_integers_amx, ig_bf16_avx512, ig_bf16_amx;
extern const ig_strip_fn ig_bf16_strips_avx512[IG_STRIP_SHAPE_COUNT];

/* The best that this processor runs, and no better than `cap`, which may be NULL or "". */
ingot_status ig_choose_isa(const char *cap, ig_isa *out, ingot_error *error);

static inline ig_move_fn ig_loader(const ig_isa *isa, ingot_dtype dtype)
{
    if (dtype == INGOT_BFLOAT16) return isa->load_bf16;
    return dtype == INGOT_FLOAT16 ? isa->load_f16 : ig_plain_loader(dtype);
}

static inline ig_move_fn ig_storer(const ig_isa *isa, ingot_dtype dtype)
{
    if (dtype == INGOT_BFLOAT16) return isa->store_bf16;
    return dtype == INGOT_FLOAT16 ? isa->store_f16 : ig_plain_storer(dtype);
}

#endif
