/* kernels/conv_mma.cu */
#include "backend/cuda/families/gather.h"
#include "backend/cuda/families/sums.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

enum {
    UNIT_BYTES = 16,
    STEP_BYTES = 64,
    FILTER_BLOCK = 32,
    MAX_STAGES = 6,
    MOST_PROPOSED = 5,
    SHALLOW_STEPS = 4
};

static ig_gather gather_of(const ig_step *step)
{
    int element_bytes = (int)ingot_dtype_size(step->node->inputs[0]->type.dtype);
    return ig_gather_of(step, &ig_mma_tiles, FILTER_BLOCK, UNIT_BYTES / element_bytes);
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_CONV || !ig_may_use_tensor_cores(p)) return;
    ig_gather gather = gather_of(p->step);
    if (gather.sizes.groups > 1 && gather.sizes.channels % gather.unit) return;
    if (p->count == 0) ig_propose_gather(p, &gather, MOST_PROPOSED);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    info->precision = ig_tensor_core_precision(step);
    ig_describe_tile(&ig_mma_tiles, tactic, info);
}

/* With as many stages as leave room for two blocks of four warps. */
static int stage_count(const ig_cuda_card *card, const ig_tile *tile, const ig_gather *gather)
{
    if (card->features < 80 || gather->steps <= 1) return 2;
    if (gather->steps <= SHALLOW_STEPS) return 3;
    int room = (int)ig_min(card->block_shared_bytes, 128 << 10) / (256 / tile->threads);
    return (int)ig_max(3, ig_min(MAX_STAGES, room / ((tile->rows + tile->columns) * STEP_BYTES)));
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    ig_gather gather = gather_of(e->step);
    const ig_tile *tile = &ig_mma_tiles.tiles[tactic->knobs[IG_TILE]];
    int stages = stage_count(card, tile, &gather);
    ig_define(e, "STAGES", stages);
    ig_write_gather(e, &gather, tactic, stages * (tile->rows + tile->columns) * STEP_BYTES);
    ig_write_mma(e);
    ig_include(e, ig_cuda_source_conv_mma);
}

static size_t packed_bytes(const ig_step *step)
{
    ig_gather gather = gather_of(step);
    const ig_conv_sizes *sizes = &gather.sizes;
    return ig_header_bytes(sizes) +
           (size_t)(sizes->groups * gather.steps * sizes->packed_filters * STEP_BYTES);
}

/* Where a byte of a filter's step lies among those of all filters. */
static int64_t fragment_byte(int64_t filter, int64_t byte)
{
    int64_t word = byte / 4 % 4, lane = filter % FILTER_BLOCK / 4 * 4 + byte / UNIT_BYTES;
    int64_t fragment = filter / FILTER_BLOCK * 4 + word / 2 * 2 + filter % 4 / 2;
    return (fragment * 32 + lane) * UNIT_BYTES + (word % 2 * 2 + filter % 2) * 4 + byte % 4;
}

static void pack(const ig_step *step, void *packed)
{
    ig_gather gather = gather_of(step);
    const ig_conv_sizes *sizes = &gather.sizes;
    int64_t step_bytes = sizes->packed_filters * STEP_BYTES;
    ig_pack_header(sizes, packed);
    for (int64_t at = 0; at < sizes->groups * sizes->filters; at++) {
        int64_t group = at / sizes->filters, filter = at % sizes->filters,
                column = ig_packed_filter(sizes, filter);
        char *weights = (char *)packed + ig_header_bytes(sizes) + group * gather.steps * step_bytes;
        for (int64_t channel = 0; channel < sizes->channels; channel++)
            for (int64_t tap = 0; tap < sizes->taps; tap++) {
                int64_t byte =
                    tap * gather.units * UNIT_BYTES + channel * (int64_t)sizes->element_bytes;
                ig_set_real(weights + byte / STEP_BYTES * step_bytes +
                                fragment_byte(column, byte % STEP_BYTES),
                            ig_packed_dtype(step), 0,
                            ig_tensor_core_weight(sizes, group, filter, channel, tap));
            }
    }
}

static size_t workspace_bytes(const ig_step *step, const ig_tactic *tactic,
                              const int64_t *dim_values)
{
    ig_gather gather = gather_of(step);
    return ig_gather_workspace_bytes(&gather, tactic, dim_values);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    ig_gather gather = gather_of(b->step);
    return ig_bind_gather(b, &gather, error);
}

const ig_cuda_family ig_cuda_conv_mma = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .fixed_argument_bytes = sizeof(ig_gather_arguments),
    .further_passes = 1,
    .bind = bind,
    .workspace_bytes = workspace_bytes,
    .tile_count = IG_MMA_TILE_COUNT,
};
