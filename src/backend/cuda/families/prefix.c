/* kernels/prefix.cu */
#include "backend/cuda/families/strided.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

#include <stdio.h>

enum { THREADS = 128, CHUNK = 32, TOTAL_BYTES = 8 };
enum { MAX_LEVELS = 7 /* CHUNK to this power is more than an axis holds */ };
/* This many lines fill a card without being cut. */
enum { PLENTY_OF_LINES = 1 << 16 };
enum { ADD_UP, SCAN };

/* Level 0 is the input, and each later one has the totals of the chunks of the one before. */
typedef struct {
    int count;
    int64_t outers, columns, lengths[MAX_LEVELS];
    int64_t offsets[MAX_LEVELS + 1]; /* in the workspace; the last is its end */
} levels;

static bool multiplies(const ig_node *node)
{
    return node->op == IG_OP_PREFIX && node->irregular.kind == IG_REDUCE_PRODUCT;
}

static levels levels_of(const ig_node *node, const int64_t *dim_values)
{
    ig_tensor x = ig_tensor_dense(&node->inputs[0]->type, dim_values, NULL);
    levels all = node->op == IG_OP_COMPACT ? (levels){1, 1, 1, {x.dims[0]}, {0}}
                                           : (levels){1, x.dims[0], x.dims[2], {x.dims[1]}, {0}};
    int64_t lines = all.outers * all.columns;
    /* A chunk's own product might overflow where the running one does not. */
    if (lines >= PLENTY_OF_LINES || (multiplies(node) && ig_dtype_is_float(x.dtype))) return all;
    for (; all.lengths[all.count - 1] > CHUNK && all.count < MAX_LEVELS; all.count++) {
        all.lengths[all.count] = ig_ceil_div(all.lengths[all.count - 1], CHUNK);
        all.offsets[all.count + 1] =
            all.offsets[all.count] + lines * all.lengths[all.count] * TOTAL_BYTES;
    }
    return all;
}

static void propose(ig_proposal *p)
{
    ig_op op = p->step->node->op;
    if (op == IG_OP_PREFIX || op == IG_OP_COMPACT) ig_propose(p, 0);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)tactic;
    snprintf(info->name, sizeof info->name, "%s", ig_op_name(step->node->op));
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card, (void)tactic;
    const ig_node *node = e->step->node;
    ingot_dtype dtype = node->inputs[0]->type.dtype;
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "COMPACTS", node->op == IG_OP_COMPACT);
    ig_define(e, "MULTIPLIES", multiplies(node));
    ig_code(e, "typedef %s Register;\ntypedef %s Total;\n", ig_register_name(dtype),
            ig_dtype_is_float(dtype) ? "double" : "u64");
    ig_write_strided(e, "ig_prefix_pass");
    ig_include(e, ig_cuda_source_prefix);
    ig_add_entry(e, "add_up", 0);
    ig_add_entry(e, "scan", 0);
}

static size_t workspace_bytes(const ig_step *step, const ig_tactic *tactic,
                              const int64_t *dim_values)
{
    (void)tactic;
    levels all = levels_of(step->node, dim_values);
    return (size_t)all.offsets[all.count];
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    levels all = levels_of(b->step->node, b->operands->dim_values);
    int top = all.count - 1, level = b->pass < top ? b->pass : 2 * top - b->pass;
    char *workspace = b->operands->workspace;
    ig_prefix_pass *pass = b->arguments;
    ig_bind_strided(b, pass->tensors);
    pass->level = level > 0 ? workspace + all.offsets[level] : NULL;
    pass->totals = level < top ? workspace + all.offsets[level + 1] : NULL;
    pass->outers = all.outers;
    pass->columns = all.columns;
    pass->length = all.lengths[level];
    pass->chunks = level < top ? all.lengths[level + 1] : 1;
    pass->chunk_length = level < top ? CHUNK : pass->length;
    b->entry = b->pass < top ? ADD_UP : SCAN;
    b->blocks = ig_ceil_div(all.outers * pass->chunks * all.columns, THREADS);
    b->threads = THREADS;
    b->goes_on = b->pass < 2 * top;
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_prefix = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_prefix_pass),
    .further_passes = 2 * (MAX_LEVELS - 1),
    .bind = bind,
    .workspace_bytes = workspace_bytes,
};
