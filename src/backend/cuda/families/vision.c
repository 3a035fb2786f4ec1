/* kernels/masked_max.cu, top_k.cu, nms.cu and frames.cu */
#include "graph/vision.h"

#include "backend/cuda/families/strided.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum { FRAME_ROWS = 4 };

static int threads_of(ig_op op)
{
    return op == IG_OP_NMS ? 1024 : op == IG_OP_TOP_K ? 512 : 128;
}

static void propose(ig_proposal *p)
{
    if (ig_is_vision_op(p->step->node->op)) ig_propose(p, 0);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)tactic;
    snprintf(info->name, sizeof info->name, "%s", ig_op_name(step->node->op));
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card, (void)tactic;
    static const char *const sources[IG_OP_COUNT] = {[IG_OP_MASKED_MAX] = ig_cuda_source_masked_max,
                                                     [IG_OP_TOP_K] = ig_cuda_source_top_k,
                                                     [IG_OP_NMS] = ig_cuda_source_nms,
                                                     [IG_OP_FRAMES] = ig_cuda_source_frames};
    const ig_node *node = e->step->node;
    ig_define(e, "THREADS", threads_of(node->op));
    if (node->op == IG_OP_NMS) {
        ig_define(e, "CENTRED", node->overlap.format == INGOT_BOX_CENTRE);
        ig_define(e, "BY_DISTANCE", node->overlap.distance_power != 0);
        ig_define(e, "NO_SUPPRESSION", IG_NO_SUPPRESSION);
    }
    if (node->op == IG_OP_FRAMES) {
        ig_define(e, "CHANNELS", (int)node->frames.channels);
        ig_define(e, "ALIGN_CORNERS", node->frames.sampling == INGOT_SAMPLE_CORNERS);
        ig_define(e, "ROWS", FRAME_ROWS);
    }
    ig_write_strided(e, "ig_vision_arguments");
    if (node->op == IG_OP_NMS || node->op == IG_OP_TOP_K) ig_include(e, ig_cuda_source_ranking);
    ig_include(e, sources[node->op]);
    ig_add_entry(e, "run", 0);
}

static int64_t block_count(const ig_node *node, const int64_t *dim_values)
{
    ig_tensor result = ig_tensor_dense(&node->outputs[0]->type, dim_values, NULL);
    const int64_t *dims = result.dims, threads = threads_of(node->op);
    switch (node->op) {
    case IG_OP_MASKED_MAX: return dims[0] * ig_ceil_div(dims[1], threads);
    case IG_OP_TOP_K: return dims[0] * dims[1];
    case IG_OP_NMS: return dims[0];
    default: return dims[0] * ig_ceil_div(dims[2], FRAME_ROWS) * ig_ceil_div(dims[3], threads);
    }
}

static int64_t block_workspace(const ig_node *node, const int64_t *dim_values)
{
    if (node->op != IG_OP_NMS && node->op != IG_OP_TOP_K) return 0;
    const ig_dim *dims = node->inputs[0]->type.dims;
    int64_t ranked = dim_values[dims[2]] * (node->op == IG_OP_NMS ? dim_values[dims[1]] : 1),
            keys = 1;
    while (keys < ranked) keys *= 2;
    if (node->op == IG_OP_NMS && ranked > IG_NMS_BEST_KEYS) keys += IG_NMS_BEST_KEYS;
    int64_t kept =
        node->op == IG_OP_NMS ? ig_min(ranked, dim_values[node->outputs[0]->type.dims[1]]) : 0;
    return keys * (int64_t)sizeof(uint64_t) + kept * IG_NMS_BOX_BYTES;
}

static size_t workspace_bytes(const ig_step *step, const ig_tactic *tactic,
                              const int64_t *dim_values)
{
    (void)tactic;
    return (size_t)(block_count(step->node, dim_values) * block_workspace(step->node, dim_values));
}

static void bind_frames(const ingot_frame_target *target, ig_vision_arguments *arguments)
{
    memcpy(arguments->scale, target->scale, sizeof target->scale);
    memcpy(arguments->shift, target->shift, sizeof target->shift);
    arguments->fill = target->fill;
    for (size_t i = 0; i < IG_COUNT(arguments->matrices); i++) {
        ig_colour_matrix matrix = ig_colour_matrix_of((ingot_pixel_format)(INGOT_PIXELS_NV12 + i));
        memcpy(arguments->matrices[i], &matrix, sizeof matrix);
    }
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    const ig_node *node = b->step->node;
    const ig_operands *operands = b->operands;
    ig_vision_arguments *arguments = b->arguments;
    ig_bind_strided(b, arguments->tensors);
    arguments->workspace = operands->workspace;
    arguments->workspace_stride = block_workspace(node, operands->dim_values);
    if (node->op == IG_OP_NMS) arguments->distance_power = node->overlap.distance_power;
    if (node->op == IG_OP_FRAMES) bind_frames(&node->frames, arguments);
    b->blocks = block_count(node, operands->dim_values);
    b->threads = (unsigned)threads_of(node->op);
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_vision = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_vision_arguments),
    .bind = bind,
    .workspace_bytes = workspace_bytes,
};
