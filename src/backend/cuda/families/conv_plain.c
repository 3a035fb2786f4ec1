/* kernels/conv_plain.cu */
#include "backend/cuda/families/gather.h"
#include "backend/cuda/families/sums.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

/* With so few channels or filters, plain cores may keep up with a better-suited kernel. */
enum { FEW_CHANNELS = 8, UNIT_WORDS = 4, STEP_DEPTH = 16, MOST_PROPOSED = 4 };

static int channels_a_word(const ig_step *step)
{
    return step->node->conv.quantized ? 4 : 1;
}

static ig_gather gather_of(const ig_step *step)
{
    return ig_gather_of(step, &ig_plain_tiles, IG_TILE_LANES, UNIT_WORDS * channels_a_word(step));
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_CONV) return;
    ig_gather gather = gather_of(p->step);
    const ig_conv_sizes *sizes = &gather.sizes;
    bool narrow = sizes->channels <= FEW_CHANNELS || sizes->filters <= FEW_CHANNELS;
    bool depthwise = sizes->groups > 1 && sizes->channels == 1;
    ig_propose_gather(p, &gather, p->count == 0 ? MOST_PROPOSED : narrow && !depthwise);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    if (step->node->conv.quantized) info->precision = "int8";
    ig_describe_tile(&ig_plain_tiles, tactic, info);
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    ig_gather gather = gather_of(e->step);
    int64_t channels = gather.sizes.channels;
    /* Bytes are read in parts, and none of those may pass the last channel. */
    ig_define(e, "INPUT_ALIGNED",
              e->step->node->conv.quantized ? (int)ig_min(channels & -channels, 4)
                                            : ig_group_multiple(&gather.sizes, channels));
    ig_write_gather(e, &gather, tactic, 0);
    ig_include(e, ig_cuda_source_tiles);
    ig_include(e, ig_cuda_source_conv_plain);
}

static size_t packed_bytes(const ig_step *step)
{
    ig_gather gather = gather_of(step);
    const ig_conv_sizes *sizes = &gather.sizes;
    return ig_header_bytes(sizes) +
           (size_t)(sizes->groups * gather.steps * STEP_DEPTH * sizes->packed_filters) *
               sizeof(float);
}

static void pack(const ig_step *step, void *packed)
{
    ig_gather gather = gather_of(step);
    const ig_conv_sizes *sizes = &gather.sizes;
    float *weights = (float *)packed + ig_header_bytes(sizes) / sizeof(float);
    int per_word = channels_a_word(step);
    ingot_dtype dtype = step->node->conv.quantized ? INGOT_INT8 : INGOT_FLOAT32;
    ig_pack_header(sizes, packed);
    for (int64_t at = 0; at < sizes->groups * sizes->filters; at++) {
        int64_t group = at / sizes->filters, filter = at % sizes->filters,
                column = ig_packed_filter(sizes, filter);
        for (int64_t tap = 0; tap < sizes->taps; tap++) {
            int64_t row = group * gather.steps * STEP_DEPTH + tap * gather.units * UNIT_WORDS;
            for (int64_t channel = 0; channel < sizes->channels; channel++)
                ig_set_real(weights + (row + channel / per_word) * sizes->packed_filters + column,
                            dtype, channel % per_word,
                            ig_conv_weight(sizes, group, filter, channel, tap));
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

const ig_cuda_family ig_cuda_conv_plain = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .fixed_argument_bytes = sizeof(ig_gather_arguments),
    .further_passes = 1,
    .bind = bind,
    .workspace_bytes = workspace_bytes,
    .tile_count = IG_PLAIN_TILE_COUNT,
};
