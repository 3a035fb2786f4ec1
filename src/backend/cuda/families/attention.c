/* kernels/attention.cu */
#include "backend/cuda/emit/epilogue.h"
#include "backend/cuda/emit/program.h"
#include "backend/cuda/families/tensor_cores.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

/* With SHORT_ROW_BYTES for a key and a value together, a thread does with 128 registers. */
enum {
    LANES = 2,
    WARP_ROWS = 16,
    MOST_KEYS = 64,
    MOST_STAGES = 4,
    MAX_ROWS = 1 << 30,
    SHORT_ROW_BYTES = 256
};
enum { WARPS };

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

/* At most `most` warps a block, and no more than share the rows out evenly. Some always help to
 * load. */
static void propose_warps(ig_proposal *p, int most)
{
    const ig_type *type = &p->step->node->outputs[0]->type;
    int64_t warps = ig_ceil_div(
        ig_dim_const_or(p->step->graph->dims, type->dims[type->rank - 2], 0), WARP_ROWS);
    int64_t even = warps ? ig_ceil_div(warps, ig_ceil_div(warps, most)) : most;
    ig_propose(p, (int32_t)ig_max(even, ig_min(most, 4)));
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op != IG_OP_ATTENTION) return;
    const ig_type *type = &p->step->node->outputs[0]->type;
    double warps = 1.0 / WARP_ROWS;
    for (int axis = 0; axis < type->rank - 1; axis++)
        warps *= (double)p->dim_values[type->dims[axis]];
    bool busy = warps > 8 * p->card->multiprocessors;
    propose_warps(p, busy ? 8 : 4);
    propose_warps(p, busy ? 4 : 8);
    propose_warps(p, busy ? 5 : 2);
    if ((busy || p->step->every_tactic) && has_short_rows(p->step)) propose_warps(p, 16);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    info->precision = ig_tensor_core_precision(step);
    snprintf(info->name, sizeof info->name, "mma attention w%d", tactic->knobs[WARPS]);
}

static ig_loops batch_loops(const ig_type *type)
{
    ig_loops batch = {.lane_axis = -1};
    for (int axis = type->rank - 3; axis >= 0; axis--)
        batch.at[batch.count++] = (ig_loop){axis, {1, 1, {type->dims[axis]}, NULL}};
    return batch;
}

static void emit_matrices(ig_emitter *e)
{
    static const char *const names[] = {"queries", "keys", "values"};
    ig_value *const *inputs = e->step->node->inputs;
    int rows = inputs[0]->type.rank - 2;
    ig_loops batch = batch_loops(&inputs[0]->type);
    ig_code(e, "struct Matrix { const Input *data; i64 stride; };\n");
    for (int i = 0; i < (int)IG_COUNT(names); i++) {
        ig_code(e, "INLINE Matrix %s_of(const Operands &o, Item batch)\n{\n", names[i]);
        ig_emit_coordinates(e, &batch, "batch");
        ig_code(e, "    return {%s", ig_pointer_term(e, inputs[i]).text);
        for (int axis = 0; axis < rows; axis++)
            ig_code(e, " + (i64)c%d * %s", axis,
                    ig_dim_term(e, inputs[i]->place.strides[axis], inputs[i]).text);
        ig_code(e, ", %s};\n}\n", ig_dim_term(e, inputs[i]->place.strides[rows], inputs[i]).text);
    }
    for (int i = 0; i < 2; i++)
        ig_code(e, "INLINE int %s_count(const Operands &o) { return %s; }\n", i ? "key" : "query",
                ig_dim_term(e, inputs[i]->type.dims[rows], NULL).text);
}

/* The positive constant that the program multiplies its accumulator by, if that is all; else 0. */
static double plain_scale(ig_program program, ig_reg reg)
{
    const ig_instr *instr = &program.instrs[reg];
    if (instr->op == IG_ACC) return 1;
    if (instr->op != IG_MUL && instr->op != IG_DIV) return 0;
    const ig_instr *factor = &program.instrs[instr->args[1]];
    if (factor->op != IG_CONST || !(factor->constant.real > 1e-6 && factor->constant.real < 1e6))
        return 0;
    return plain_scale(program, instr->args[0]) *
           (instr->op == IG_MUL ? factor->constant.real : 1 / factor->constant.real);
}

static void emit_score(ig_emitter *e)
{
    ig_program prologue = e->step->node->prologue;
    double scale = plain_scale(prologue, (ig_reg)(prologue.count - 1));
    if (scale > 0) {
        ig_code(e, "#define SCALE ");
        ig_emit_constant(e, INGOT_FLOAT32, (ig_scalar){.real = scale});
        ig_code(e, "\n");
        return;
    }
    ig_type domain = ig_scores_domain(e->step->node);
    ig_loops batch = batch_loops(&domain);
    int last = domain.rank - 1;
    ig_code(e,
            "INLINE void score(const Operands &o, Item batch, int c%d, int c%d, int count, "
            "const float *sums, float *results)\n{\n",
            last - 1, last);
    ig_emit_coordinates(e, &batch, "batch");
    ig_emit_program(e, prologue, &(ig_point){&domain, (1u << domain.rank) - 1, last, LANES, false});
    ig_code(e, "}\n");
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    int key_bytes = row_bytes(e->step, 1), value_bytes = row_bytes(e->step, 2),
        warps = (int)ig_max(tactic->knobs[WARPS], 1);
    /* These spread the rows that a warp reads at once over all the banks. */
    int key_pitch = (int)ig_round_up(key_bytes, 64) | 64,
        value_pitch = (int)ig_round_up(value_bytes, 32) + 16;
    int pitch = key_pitch + value_pitch,
        keys = 2 * MOST_KEYS * pitch > card->block_shared_bytes ? MOST_KEYS / 2 : MOST_KEYS;
    int resident = has_short_rows(e->step) && warps >= 4 ? 16 / warps : 1;
    int stages = (int)ig_max(
        2, ig_min(MOST_STAGES, card->block_shared_bytes / ig_max(resident, 1) / (keys * pitch)));
    e->lanes = LANES;
    e->bakes_sizes = true;
    ig_define(e, "KEYS", keys);
    ig_define(e, "KEY_BYTES", key_bytes);
    ig_define(e, "KEY_PITCH", key_pitch);
    ig_define(e, "VALUE_BYTES", value_bytes);
    ig_define(e, "VALUE_PITCH", value_pitch);
    ig_define(e, "STAGES", stages);
    ig_define(e, "THREADS", 32 * warps);
    ig_define(e, "RESIDENT_BLOCKS", resident);
    ig_define(e, "PAIR_OF_ONES",
              e->step->node->inputs[0]->type.dtype == INGOT_FLOAT16 ? 0x3C003C00 : 0x3F803F80);
    ig_emit_product_epilogue(e, LANES, LANES);
    emit_matrices(e);
    emit_score(e);
    ig_write_mma(e);
    ig_include(e, ig_cuda_source_attention);
    ig_add_entry(e, "attention", stages * keys * pitch);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    const ig_tensor *queries = &b->operands->inputs[0];
    int last = queries->rank - 1;
    int64_t rows = queries->dims[last - 1],
            all_rows = ig_tensor_count(queries) / queries->dims[last],
            warps = ig_max(b->tactic->knobs[WARPS], 1);
    if (ig_max(all_rows, b->operands->inputs[1].dims[last - 1]) > MAX_ROWS)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "attention on a GPU takes under 2^30 queries and keys; use a smaller batch");
    b->blocks = all_rows / rows * ig_ceil_div(rows, WARP_ROWS * warps);
    b->threads = 32 * (unsigned)warps;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_attention = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .bind = bind,
};
