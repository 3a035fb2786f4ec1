/* Words on Intel's matrix unit. It loads a square from evenly spaced rows, so a tap is read where
 * it lies if its rows are so, and is copied if not. Registers 0 to 3 are the sums, 4 and 5 the
 * pixels, and 6 and 7 the weights. */
#include "backend/cpu/isa.h"

#ifdef __x86_64__
#include "backend/cpu/simd/avx512.h"

#include "backend/cpu/simd/finish.h"

enum { PAIR = 2 * IG_SQUARE, ROW_BYTES = 64, SQUARE_BYTES = IG_SQUARE * ROW_BYTES, REGISTERS = 8 };

/* One tap of a square of rows. `step` leads on to the next words of the depth. */
typedef struct {
    const char *first;
    int64_t stride, step;
} strip;

/* The copies come first, then two strips for each tap. */
typedef struct {
    char *copies;
    strip *strips;
    int64_t taps, steps; /* as the strips have them */
    const char *ahead;
    int64_t ahead_lines; /* for each step */
} operands;

/* Some compilers do not know that the unit's instructions touch memory. */
#define MEMORY_BARRIER() __asm__ volatile("" ::: "memory")

static int64_t copy_pitch(int64_t words)
{
    return ig_round_up(words, IG_SQUARE) * (int64_t)sizeof(float) + ROW_BYTES;
}

static size_t scratch_bytes(int64_t taps, int64_t depth)
{
    return PAIR * copy_pitch(taps * depth) + 2 * taps * sizeof(strip);
}

static void configure(void)
{
    struct {
        uint8_t palette, unused[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1};
    for (int i = 0; i < REGISTERS; i++) shapes.row_bytes[i] = ROW_BYTES, shapes.rows[i] = IG_SQUARE;
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

static bool is_evenly_spaced(const char **sources)
{
    uintptr_t stride = (uintptr_t)sources[1] - (uintptr_t)sources[0], differences = 0;
    UNROLLED for (int r = 2; r < IG_SQUARE; r++) differences |=
        ((uintptr_t)sources[r] - (uintptr_t)sources[r - 1]) ^ stride;
    return differences == 0;
}

static strip strip_of(const ig_square_block *block, const char **sources, int64_t rows, char *copy)
{
    if (rows >= IG_SQUARE && is_evenly_spaced(sources))
        return (strip){sources[0] + block->first * sizeof(float),
                       (int64_t)((uintptr_t)sources[1] - (uintptr_t)sources[0]), ROW_BYTES};
    for (int64_t r = 0, depth = block->depth; r < ig_min(rows, IG_SQUARE); r++) {
        const float *from = (const float *)sources[r] + block->first;
        for (int64_t k = 0; k < depth; k += LANES)
            store((float *)copy + k * IG_SQUARE + r * LANES, load(from + k));
    }
    return (strip){copy, ROW_BYTES, SQUARE_BYTES};
}

/* Taps that are not whole squares deep are put end to end, as one, with zeroes after them. */
static void join_taps(const ig_square_block *block, int64_t row, int64_t rows, operands *o)
{
    const ig_taps taps = block->taps;
    const int64_t depth = block->depth, first = block->first;
    const int64_t pitch = copy_pitch(taps.count * depth);
    for (int64_t r = 0; r < rows; r++) {
        float *to = (float *)(o->copies + r * pitch);
        for (int64_t tap = 0; tap < taps.count; tap++, to += depth) {
            const float *from = (const float *)taps.sources[tap * taps.stride + row + r] + first;
            for (int64_t k = 0; k < depth; k += LANES)
                store(to + k, load_up_to(from + k, depth - k));
        }
        store(to, splat(0));
    }
    for (int half = 0; half < 2; half++)
        o->strips[half] = (strip){o->copies + half * IG_SQUARE * pitch, pitch, ROW_BYTES};
}

static void find_strips(const ig_square_block *block, int64_t row, int64_t rows, operands *o)
{
    if (block->depth % IG_SQUARE) {
        join_taps(block, row, rows, o);
        return;
    }
    for (int64_t i = 0; i < 2 * o->taps; i++) {
        int64_t first = i % 2 * IG_SQUARE;
        if (first < rows)
            o->strips[i] =
                strip_of(block, block->taps.sources + i / 2 * block->taps.stride + row + first,
                         rows - first, o->copies + i * o->steps * SQUARE_BYTES);
    }
}

#define MULTIPLY(sums, pixels, weights)                                                            \
    do {                                                                                           \
        if (is_bf16) {                                                                             \
            _tile_dpbf16ps(sums, pixels, weights);                                                 \
        } else {                                                                                   \
            _tile_dpbusd(sums, pixels, weights);                                                   \
        }                                                                                          \
    } while (0)

/* Weights pass through once, so they are kept from pushing the pixels out of the first cache. */
INLINE void multiply_panel(operands *o, const float *panel, float *sums, const bool is_bf16,
                           bool is_tall, bool is_wide)
{
    const int64_t pitch = PAIR * sizeof(float);
    MEMORY_BARRIER();
    _tile_loadd(0, panel, 0);
    if (is_wide) _tile_loadd(1, panel + IG_SQUARE, 0);
    if (is_tall) _tile_loadd(2, panel, 0);
    if (is_tall && is_wide) _tile_loadd(3, panel + IG_SQUARE, 0);
    const float *weights = panel + PAIR;
    const char *ahead = o->ahead;
    for (const strip *s = o->strips; s < o->strips + 2 * o->taps; s += 2) {
        for (int64_t k = 0; k < o->steps; k++, weights += IG_SQUARE * PAIR) {
            _tile_loadd(4, s[0].first + k * s[0].step, s[0].stride);
            _tile_stream_loadd(6, weights, pitch);
            MULTIPLY(0, 4, 6);
            if (is_wide) _tile_stream_loadd(7, weights + IG_SQUARE, pitch);
            if (is_wide) MULTIPLY(1, 4, 7);
            if (is_tall) _tile_loadd(5, s[1].first + k * s[1].step, s[1].stride);
            if (is_tall) MULTIPLY(2, 5, 6);
            if (is_tall && is_wide) MULTIPLY(3, 5, 7);
            for (int64_t i = 0; i < o->ahead_lines; i++, ahead += IG_CACHE_LINE)
                __builtin_prefetch(ahead, 0, 2);
        }
    }
    o->ahead = ahead;
    _tile_stored(0, sums, pitch);
    if (is_wide) _tile_stored(1, sums + IG_SQUARE, pitch);
    if (is_tall) _tile_stored(2, sums + IG_SQUARE * PAIR, pitch);
    if (is_tall && is_wide) _tile_stored(3, sums + IG_SQUARE * PAIR + IG_SQUARE, pitch);
    MEMORY_BARRIER();
}

/* Where the weights stay in the cache, the pixels are what comes from afar: those of the last tap.
 */
static void aim_at_pixels(const ig_square_block *block, int64_t row, operands *o)
{
    o->ahead_lines = 0;
    if (row + PAIR > block->size.rows) return;
    o->ahead = block->taps.sources[(block->taps.count - 1) * block->taps.stride + row];
    o->ahead_lines =
        ig_ceil_div(PAIR * block->depth / IG_LINE_FLOATS,
                    ig_max(1, o->taps * o->steps * ig_ceil_div(block->size.cols, PAIR)));
}

INLINE void multiply_block(const ig_square_block *block, const bool is_bf16)
{
    const int64_t words = block->taps.count * block->depth, steps = ig_ceil_div(words, IG_SQUARE);
    const int64_t visits =
        ig_ceil_div(block->size.rows, PAIR) * ig_ceil_div(block->size.cols, PAIR);
    operands o = {.copies = block->scratch,
                  .taps = block->depth % IG_SQUARE ? 1 : block->taps.count,
                  .ahead = block->ahead,
                  .ahead_lines =
                      ig_ceil_div(block->ahead_bytes / IG_CACHE_LINE, ig_max(1, visits * steps))};
    o.strips = (strip *)(o.copies + PAIR * copy_pitch(words));
    o.steps = steps / o.taps;
    _Alignas(IG_CACHE_LINE) float sums[PAIR * PAIR];
    ig_destination to = block->to;
    configure();
    for (int64_t row = 0; row < block->size.rows; row += PAIR) {
        ig_extent size = {ig_min(PAIR, block->size.rows - row), 0};
        find_strips(block, row, size.rows, &o);
        if (!block->ahead_bytes) aim_at_pixels(block, row + PAIR, &o);
        for (int64_t col = 0; col < block->size.cols; col += PAIR) {
            size.cols = ig_min(PAIR, block->size.cols - col);
            ig_move_destination(&to, &block->to, row, col);
            ig_prefetch_destination(&to, size);
            multiply_panel(&o, block->packed + col * (1 + steps * IG_SQUARE), sums, is_bf16,
                           size.rows > IG_SQUARE, size.cols > IG_SQUARE);
            finish_rows(&to, sums, PAIR, size);
        }
    }
    _tile_release();
}

static void multiply_integers(const ig_square_block *block)
{
    multiply_block(block, false);
}

static void multiply_bf16(const ig_square_block *block)
{
    multiply_block(block, true);
}

#define SQUARES(multiply)                                                                          \
    {                                                                                              \
        LANES, {[1] = {.rows = PAIR}}, multiply, scratch_bytes                                     \
    }

const ig_word_isa ig_integers_amx = {"amx", .word_channels = 4,
                                     .panels = SQUARES(multiply_integers)};
const ig_word_isa ig_bf16_amx = {"amx", .word_channels = 2, .panels = SQUARES(multiply_bf16)};
#endif
