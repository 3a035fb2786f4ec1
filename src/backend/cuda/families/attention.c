/* kernels/attention.cu */
#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/emit/program.h"
#include "backend/cuda/families/matrices.h"
#include "backend/cuda/families/tensor_cores.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

/* With SHORT_ROW_BYTES for a key and a value together, a thread does with 128 registers. */
enum { LANES = 2, WARP_ROWS = 16, STAGES = 2, MOST_KEYS = 64, SHORT_ROW_BYTES = 256 };
enum { MOST_WARPS };

static int row_bytes(const ig_step *step, int input)
{
    const ig_type *type = &step->node->inputs[input]->type;
    return (int)ig_dim_const_or(step->graph->dims, type->dims[type->rank - 1], 0) *
           (int)ingot_dtype_size(type->dtype);
}

static bool has_short_rows(const ig_step *step)
{
    return row_bytes(step, 1) + row_bytes(step, 2) <= SHORT_ROW_BYTES;
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_ATTENTION) return;
    const ig_type *type = &p->step->node->outputs[0]->type;
    double warps = 1.0 / WARP_ROWS;
    for (int axis = 0; axis < type->rank - 1; axis++)
        warps *= (double)p->dim_values[type->dims[axis]];
    bool busy = warps > 8 * p->card->multiprocessors;
    ig_propose(p, busy ? 8 : 4);
    ig_propose(p, busy ? 4 : 8);
    if (!busy) ig_propose(p, 2);
    if ((busy || p->step->every_tactic) && has_short_rows(p->step)) ig_propose(p, 16);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    info->precision = ig_tensor_core_precision(step);
    snprintf(info->name, sizeof info->name, "mma attention w%d", tactic->knobs[MOST_WARPS]);
}

static void emit_score(ig_emitter *e)
{
    ig_type domain = ig_scores_domain(e->step->node);
    int last = domain.rank - 1;
    ig_loops batch = {.lane_axis = -1};
    for (int axis = last - 2; axis >= 0; axis--)
        batch.at[batch.count++] = (ig_loop){axis, {1, 1, {domain.dims[axis]}, NULL}};
    ig_code(e,
            "INLINE void score(const Operands &o, Item batch, int c%d, int c%d, int count, "
            "const float *sums, float *results)\n{\n",
            last - 1, last);
    ig_emit_coordinates(e, &batch, "batch");
    ig_emit_program(e, e->step->node->prologue,
                    &(ig_point){&domain, (1u << domain.rank) - 1, last, LANES, false});
    ig_code(e, "}\n");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    int key_bytes = row_bytes(e->step, 1), value_bytes = row_bytes(e->step, 2),
        warps = tactic->knobs[MOST_WARPS];
    /* These spread the rows that a warp reads at once over all the banks. */
    int key_pitch = (int)ig_round_up(key_bytes, 64) | 64,
        value_pitch = (int)ig_round_up(value_bytes, 32) + 16;
    int keys = MOST_KEYS;
    if (STAGES * keys * (key_pitch + value_pitch) > card->block_shared_bytes) keys /= 2;
    e->lanes = LANES;
    ig_define(e, "KEYS", keys);
    ig_define(e, "KEY_BYTES", key_bytes);
    ig_define(e, "KEY_PITCH", key_pitch);
    ig_define(e, "VALUE_BYTES", value_bytes);
    ig_define(e, "VALUE_PITCH", value_pitch);
    ig_define(e, "MOST_THREADS", 32 * warps);
    ig_define(e, "RESIDENT_BLOCKS",
              has_short_rows(e->step) && warps >= 4 && warps <= 16 ? 16 / warps : 1);
    ig_emit_product_epilogue(e, LANES, LANES);
    emit_score(e);
    ig_write_mma(e);
    ig_include(e, ig_cuda_source_attention);
    ig_add_entry(e, "attention", STAGES * keys * (key_pitch + value_pitch));
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_tensor *inputs = b->operands->inputs;
    int last = inputs[0].rank - 1;
    ig_attention_arguments *arguments = b->arguments;
    *arguments =
        (ig_attention_arguments){.queries = ig_matrix_operand_of(&inputs[0], last - 1, last),
                                 .keys = ig_matrix_operand_of(&inputs[1], last - 1, last),
                                 .values = ig_matrix_operand_of(&inputs[2], last - 1, last),
                                 .rows = (int)inputs[0].dims[last - 1],
                                 .length = (int)inputs[1].dims[last - 1]};
    IG_TRY(ig_bind_matrix_batch(b, inputs[1].dims[last - 1], &arguments->batch, error));
    int64_t warps = ig_ceil_div(arguments->rows, WARP_ROWS),
            most = ig_max(b->tactic->knobs[MOST_WARPS], 1), blocks = ig_ceil_div(warps, most);
    b->blocks = blocks * arguments->batch.count;
    /* Warps without rows still help to load. */
    b->threads = 32 * (unsigned)ig_max(ig_ceil_div(warps, blocks), ig_min(most, 4));
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_attention = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_attention_arguments),
    .bind = bind,
};
