/* The routines that are compiled once for each instruction set, from simd/. */
#ifndef IG_BACKEND_CPU_ISA_H
#define IG_BACKEND_CPU_ISA_H

#include "backend/cpu/tile.h"
#include "graph/scalar.h"

/* ---- Elementwise ---- */

/* Several scalar ops done as one, on FP32 but for the last two. */
typedef enum {
    IG_UNFUSED,
    IG_FUSED_CLAMP,        /* to [low, high] */
    IG_FUSED_LEAKY,        /* x < 0 ? x * slope : x */
    IG_FUSED_SIGMOID_GATE, /* x * (gain * f(x * slope + shift) + lift), f being the sigmoid... */
    IG_FUSED_ERF_GATE,
    IG_FUSED_CLAMP_GATE,
    IG_FUSED_DEQUANTIZE, /* (an integer x - shift) * slope */
    IG_FUSED_QUANTIZE,   /* round(clamped x * slope) + shift, as a byte from `least` up */
    IG_FUSED_COUNT
} ig_fused;

typedef struct {
    ig_fused kind;
    float low, high, slope, shift, gain, lift, least;
} ig_activation;

typedef struct ig_operation ig_operation;

/* Tiles are of held types, with column strides of 0 or 1. `out` may be the first argument. */
typedef void (*ig_operation_fn)(const ig_operation *operation, ig_tile out, const ig_tile *args,
                                ig_extent size);

struct ig_operation {
    ig_operation_fn run;
    ig_scalar_op op;
    ingot_dtype type, arg_type;
    int arg_count;
    ig_activation activation;
};

/* ---- Products and windows ---- */

/* Where rows of FP32 results go, after what is done to them in registers. */
typedef struct {
    float *data;
    const float *residual;        /* added first; may be NULL */
    const float *scales, *biases; /* before that, to make floats of integer sums; or NULL */
    int64_t stride, residual_stride;
    bool clamps;
    float low, high;
} ig_destination;

/* For a copy of `origin`, points it at a row and a column of that. */
static inline void ig_move_destination(ig_destination *to, const ig_destination *origin,
                                       int64_t row, int64_t col)
{
    to->data = origin->data + row * origin->stride + col;
    if (origin->residual) to->residual = origin->residual + row * origin->residual_stride + col;
    if (!origin->scales) return;
    to->scales = origin->scales + col;
    to->biases = origin->biases + col;
}

/* What each row of results reads: sources[tap * stride + row] is a run of floats. */
typedef struct {
    const float **sources;
    int64_t stride, count;
} ig_taps;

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

typedef struct {
    int lanes;
    ig_panel_kernels by_vectors[IG_MAX_PANEL_VECTORS]; /* 1 vector wide, 2 vectors... */
} ig_panels;

/* The kernels of quantized convolutions: see integers.h. */
typedef struct {
    const char *name;
    int word_levels; /* 2 or 4 */
    ig_panels panels;
} ig_integer_isa;

typedef enum {
    IG_WINDOW_DEPTHWISE, /* weights [1 + tap][col], the biases first, readable to whole vectors */
    IG_WINDOW_BLEND,     /* weights [tap][row] */
    IG_WINDOW_MAX,
    IG_WINDOW_KINDS
} ig_window_kind;

/* Each column of a result comes from the same column of its taps, of which there is at least one.
 * The destination has no residual. */
typedef struct {
    ig_taps taps;
    const float *weights;
    int64_t weight_stride;
    ig_extent size;
    ig_destination to;
} ig_window_block;

typedef void (*ig_row_fn)(float *out, const float *x, int64_t count, float epsilon);

typedef struct {
    const char *name;
    int lanes;
    /* By op, for FP32 arguments; SELECT, AND, OR and XOR serve all that is held as INT32.
     * NULL where there is none. */
    ig_operation_fn floats[IG_SCALAR_OP_COUNT];
    ig_operation_fn fused[IG_FUSED_COUNT];
    ig_move_fn load_f16, store_f16;
    ig_panels panels;
    const ig_integer_isa *integers;
    void (*windows[IG_WINDOW_KINDS])(const ig_window_block *block);
    ig_row_fn softmax, norm;
    /* Down each column, in place. It works on the columns up to a whole vector. */
    void (*softmax_cols)(float *x, ig_extent size, int64_t stride);
} ig_isa;

/* These lack `integers`. */
extern const ig_isa ig_isa_baseline;
extern const ig_integer_isa ig_integers_baseline;
#ifdef __x86_64__
extern const ig_isa ig_isa_avx2, ig_isa_avx512;
extern const ig_integer_isa ig_integers_avx2, ig_integers_avxvnni, ig_integers_avx512vnni;
#endif

/* The best that this processor runs, and no better than `cap`, which may be NULL or "". */
ingot_status ig_choose_isa(const char *cap, ig_isa *out, ingot_error *error);

static inline ig_move_fn ig_loader(const ig_isa *isa, ingot_dtype dtype)
{
    return dtype == INGOT_FLOAT16 ? isa->load_f16 : ig_plain_loader(dtype);
}

static inline ig_move_fn ig_storer(const ig_isa *isa, ingot_dtype dtype)
{
    return dtype == INGOT_FLOAT16 ? isa->store_f16 : ig_plain_storer(dtype);
}

#endif
