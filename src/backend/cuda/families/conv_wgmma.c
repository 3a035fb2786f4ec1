/* kernels/conv_wgmma.cu */
#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/families/im2col.h"
#include "backend/cuda/families/wgmma_tiles.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>
#include <string.h>

enum { LANES = 8, FILTER_BLOCK = 32, MOST_PROPOSED = 12 };
/* A bit for each tile that is compiled. Of several, the cost model picks one when shapes are set.
 */
enum { TILES };

typedef struct {
    ig_tensor_map x;
    ig_wgmma_arguments wgmma;
} arguments;

#define ARGUMENT_BYTES (offsetof(arguments, wgmma) + sizeof(ig_wgmma_arguments))

static ig_wgmma_problem problem_of(const ig_conv_sizes *sizes, int64_t pixels)
{
    int64_t bytes = sizes->channels * (int64_t)sizes->element_bytes;
    int row_bytes = bytes <= 32 ? 32 : bytes <= 64 ? 64 : 128;
    return (ig_wgmma_problem){pixels, sizes->packed_filters,
                              sizes->taps * ig_ceil_div(bytes, row_bytes), row_bytes};
}

/* For sizes that are not known yet: the best tiles from a few pixels up to very many. */
static unsigned tiles_for_any_size(const ig_cuda_card *card, ig_wgmma_problem problem)
{
    unsigned tiles = 0;
    for (int i = 0; i < IG_MAX_KERNEL_ENTRIES - 1; i++, problem.pixels *= 8)
        tiles |= 1u << ig_wgmma_cheapest(~0u, card, &problem);
    problem.pixels = INT32_MAX;
    return tiles | 1u << ig_wgmma_cheapest(~0u, card, &problem);
}

static void propose(ig_proposal *p)
{
    const ig_node *node = p->step->node;
    if (node->op != IG_OP_CONV || !p->card->hopper || node->conv.groups != 1 ||
        !ig_im2col_fits(p->step) ||
        (node->inputs[0]->type.dtype == INGOT_FLOAT32 && !p->step->allow_tf32))
        return;
    ig_conv_sizes sizes = ig_conv_sizes_of(p->step, FILTER_BLOCK);
    ig_wgmma_problem problem = problem_of(&sizes, ig_conv_pixels(node, p->dim_values));
    if (!ig_static_shape(p->step->graph->dims, &node->outputs[0]->type, NULL)) {
        ig_propose(p, (int32_t)tiles_for_any_size(p->card, problem), 0, 0);
        return;
    }
    unsigned left = ~0u;
    for (int count = 0; count < MOST_PROPOSED || p->step->every_tactic; count++) {
        int tile = ig_wgmma_cheapest(left, p->card, &problem);
        if (tile < 0) break;
        ig_propose(p, 1 << tile, 0, 0);
        left &= ~(1u << tile);
    }
}

static const char *ptx_type(const ig_step *step)
{
    ingot_dtype dtype = step->node->inputs[0]->type.dtype;
    return dtype == INGOT_FLOAT16 ? "f16" : dtype == INGOT_BFLOAT16 ? "bf16" : "tf32";
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    unsigned tiles = (unsigned)tactic->knobs[TILES];
    info->precision = step->node->inputs[0]->type.dtype == INGOT_FLOAT16 ? "fp16" : ptx_type(step);
    const ig_wgmma_tile *tile = &ig_wgmma_tiles[__builtin_ctz(tiles)];
    if (tiles & (tiles - 1))
        snprintf(info->name, sizeof info->name, "wgmma, one of %d tiles by size",
                 __builtin_popcount(tiles));
    else
        snprintf(info->name, sizeof info->name, "wgmma %dx%d g%d b%d%s%s", ig_wgmma_rows(tile),
                 tile->columns, tile->groups, tile->resident, tile->turns ? " turns" : "",
                 tile->split == 1   ? ""
                 : tile->split == 2 ? " split2"
                                    : " split4");
}

static void write_mma(ig_emitter *e, int columns)
{
    int sums = columns / 2;
    const char *type = ptx_type(e->step);
    bool tf32 = e->step->node->inputs[0]->type.dtype == INGOT_FLOAT32;
    ig_code(e,
            "INLINE void mma(float (&sums)[%d], u64 pixels, u64 filters)\n{\n    asm "
            "volatile(\"wgmma.mma_async.sync.aligned.m64n%dk%d.f32.%s.%s {",
            sums, columns, tf32 ? 8 : 16, type, type);
    for (int i = 0; i < sums; i++) ig_code(e, "%s%%%d", i ? "," : "", i);
    ig_code(e, "}, %%%d, %%%d, 1, 1, 1%s;\" :", sums, sums + 1, tf32 ? "" : ", 0, 0");
    for (int i = 0; i < sums; i++) ig_code(e, "%s\"+f\"(sums[%d])", i ? "," : "", i);
    ig_code(e, " : \"l\"(pixels), \"l\"(filters));\n}\n");
}

static void write_entry(ig_emitter *e, const ig_cuda_card *card, const ig_wgmma_tile *tile,
                        int row_bytes)
{
    char name[sizeof e->entries[0].name];
    snprintf(name, sizeof name, "conv%d", e->entry_count);
    ig_code(e,
            "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s(const __grid_constant__ "
            "Arguments a)\n"
            "{\n    convolve<Tile<%d, %d, %d, %d, %d, %d, %d>>(a);\n}\n",
            ig_wgmma_threads(tile), tile->resident, name, tile->groups, tile->slabs, tile->columns,
            ig_wgmma_stages(tile, card, row_bytes), tile->turns, tile->split,
            ig_wgmma_registers(tile));
    ig_add_entry(e, name, ig_wgmma_shared_bytes(tile, card, row_bytes));
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(e->step, FILTER_BLOCK);
    int row_bytes = problem_of(&sizes, 1).row_bytes;
    unsigned tiles = (unsigned)tactic->knobs[TILES], widths = 0;
    e->lanes = LANES;
    ig_define(e, "ROW_BYTES", row_bytes);
    ig_emit_product_epilogue(e, FILTER_BLOCK, LANES);
    for (int i = 0; i < ig_wgmma_tile_count; i++)
        widths |= (tiles >> i & 1) << ig_wgmma_tiles[i].columns / FILTER_BLOCK;
    for (; widths; widths &= widths - 1) write_mma(e, FILTER_BLOCK * __builtin_ctz(widths));
    ig_include(e, ig_cuda_source_hopper);
    ig_include(e, ig_cuda_source_conv_wgmma);
    for (int i = 0; i < ig_wgmma_tile_count && e->entry_count < IG_MAX_KERNEL_ENTRIES; i++)
        if (tiles >> i & 1) write_entry(e, card, &ig_wgmma_tiles[i], row_bytes);
}

/* The last tile of a step may run past the filters, into the next step's or the slack at the end.
 */
static size_t packed_bytes(const ig_step *step)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, FILTER_BLOCK);
    ig_wgmma_problem problem = problem_of(&sizes, 1);
    return ig_bias_bytes(&sizes, IG_WGMMA_MAX_COLUMNS) +
           (size_t)((problem.steps * problem.filters + IG_WGMMA_MAX_COLUMNS) * problem.row_bytes);
}

/* The tensor cores would cut the low bits off; rounding halves the error and removes its bias. */
static float rounded_to_tf32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits & 0x7F800000u) != 0x7F800000u) bits = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFu;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static void pack(const ig_step *step, void *packed)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, FILTER_BLOCK);
    ig_wgmma_problem problem = problem_of(&sizes, 1);
    ingot_dtype dtype = step->node->inputs[0]->type.dtype;
    char *weights = (char *)packed + ig_bias_bytes(&sizes, IG_WGMMA_MAX_COLUMNS);
    int64_t blocks = problem.steps / sizes.taps,
            row_channels = problem.row_bytes / (int64_t)sizes.element_bytes;
    ig_pack_bias(&sizes, packed);
    for (int64_t filter = 0; filter < sizes.filters; filter++) {
        /* Of each 32, filter 8q + 2i + e is column 8i + 2q + e: thread q holds 2q + e of every 8.
         */
        int64_t at = ig_packed_filter(&sizes, filter),
                row = at / 32 * 32 + at % 8 / 2 * 8 + at % 32 / 8 * 2 + at % 2;
        int64_t swizzle = row * problem.row_bytes / 128 % (problem.row_bytes / 16) * 16;
        for (int64_t channel = 0; channel < sizes.channels; channel++) {
            int64_t block = channel / row_channels,
                    byte = (channel % row_channels * (int64_t)sizes.element_bytes) ^ swizzle;
            for (int64_t tap = 0; tap < sizes.taps; tap++) {
                float weight = ig_conv_weight(&sizes, 0, filter, channel, tap);
                ig_set_real(
                    weights + ((tap * blocks + block) * problem.filters + row) * problem.row_bytes +
                        byte,
                    dtype, 0, dtype == INGOT_FLOAT32 ? rounded_to_tf32(weight) : weight);
            }
        }
    }
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_cuda_card *card = ig_cuda_card_of(b->device);
    ig_conv_sizes sizes = ig_conv_sizes_of(b->step, FILTER_BLOCK);
    arguments *a = b->arguments;
    IG_TRY(ig_bind_conv(b, &sizes, IG_WGMMA_MAX_COLUMNS, &a->wgmma.conv, error));
    ig_wgmma_problem problem = problem_of(&sizes, a->wgmma.conv.g.pixels);
    unsigned tiles = (unsigned)b->tactic->knobs[TILES];
    int chosen = ig_wgmma_cheapest(tiles, card, &problem);
    if (chosen < 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the plan names a tile that does not fit its layer");
    const ig_wgmma_tile *tile = &ig_wgmma_tiles[chosen];
    int64_t needed = ig_wgmma_tiles_needed(tile, &problem);
    a->wgmma.steps = (int)problem.steps;
    a->wgmma.channel_blocks = (int)(problem.steps / sizes.taps);
    a->wgmma.column_tiles = (int)ig_ceil_div(problem.filters, tile->columns);
    a->wgmma.tiles = (int)ig_min(needed, INT32_MAX);
    b->entry = __builtin_popcount(tiles & ((1u << chosen) - 1));
    b->blocks = tile->split > 1 || needed > INT32_MAX
                    ? needed * tile->split
                    : ig_min(needed, (int64_t)card->multiprocessors * tile->resident);
    b->threads = (unsigned)ig_wgmma_threads(tile);
    b->cluster = (unsigned)tile->split;
    return ig_im2col_map(b, &a->wgmma.conv.g, ig_wgmma_rows(tile), problem.row_bytes, &a->x,
                         &a->wgmma.load, error);
}

const ig_cuda_family ig_cuda_conv_wgmma = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .fixed_argument_bytes = ARGUMENT_BYTES,
    .bind = bind,
};
