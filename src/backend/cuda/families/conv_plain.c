/* kernels/conv_plain.cu */
#include "backend/cuda/families/conv.h"
#include "backend/cuda/families/plain_tiles.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

/* Narrow enough for plain cores to keep up with a better-suited kernel. */
enum { FEW_CHANNELS = 8 };

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_CONV) return;
    ig_conv_sizes sizes = ig_conv_sizes_of(p->step, IG_PLAIN_LANES);
    bool narrow =
        sizes.groups == 1 && (sizes.channels <= FEW_CHANNELS || sizes.filters <= FEW_CHANNELS);
    ig_propose_plain_tiles(p, sizes.groups, ig_conv_pixels(p->step->node, p->dim_values),
                           sizes.packed_filters, p->count == 0 ? 3 : narrow);
}

/* What the start of each group is a multiple of. */
static int group_multiple(const ig_conv_sizes *sizes, int64_t group_size)
{
    return sizes->groups == 1 || group_size % 4 == 0 ? 4 : group_size % 2 == 0 ? 2 : 1;
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card;
    ig_conv_sizes sizes = ig_conv_sizes_of(e->step, IG_PLAIN_LANES);
    ig_define(e, "GROUPED", sizes.groups > 1);
    ig_define(e, "INPUT_ALIGNED", group_multiple(&sizes, sizes.channels));
    ig_write_plain_tile(e, tactic, group_multiple(&sizes, sizes.filters));
    ig_include(e, ig_cuda_source_conv_plain);
    ig_add_entry(e, "conv", 0);
}

static size_t packed_bytes(const ig_step *step)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, IG_PLAIN_LANES);
    return ig_bias_bytes(&sizes, 0) +
           (size_t)(sizes.groups * sizes.taps * ig_round_up(sizes.channels, 4) *
                    sizes.packed_filters) *
               sizeof(float);
}

static void pack(const ig_step *step, void *packed)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(step, IG_PLAIN_LANES);
    float *weights = (float *)packed + ig_bias_bytes(&sizes, 0) / sizeof(float);
    int64_t channels = ig_round_up(sizes.channels, 4);
    ig_pack_bias(&sizes, packed);
    for (int64_t at = 0; at < sizes.groups * sizes.filters; at++) {
        int64_t group = at / sizes.filters, filter = at % sizes.filters,
                column = ig_packed_filter(&sizes, filter);
        for (int64_t tap = 0; tap < sizes.taps; tap++)
            for (int64_t channel = 0; channel < sizes.channels; channel++)
                weights[((group * sizes.taps + tap) * channels + channel) * sizes.packed_filters +
                        column] = ig_conv_weight(&sizes, group, filter, channel, tap);
    }
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    ig_conv_sizes sizes = ig_conv_sizes_of(b->step, IG_PLAIN_LANES);
    ig_conv_arguments *arguments = b->arguments;
    IG_TRY(ig_bind_conv(b, &sizes, 0, arguments, error));
    ig_bind_plain_tile(b, sizes.groups, arguments->g.pixels, sizes.packed_filters);
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_conv_plain = {
    .propose = propose,
    .describe = ig_describe_plain_tile,
    .write = write_source,
    .packed_bytes = packed_bytes,
    .pack = pack,
    .fixed_argument_bytes = sizeof(ig_conv_arguments),
    .bind = bind,
};
