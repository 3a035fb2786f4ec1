/* kernels/sort.cu, and scatter.cu, which sorts its rows */
#include "backend/cuda/families/strided.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"
#include "graph/irregular.h"

#include <stdio.h>

enum { THREADS = 512, TILE = 2048, MAX_MERGES = 20 /* from a tile to the longest axis */ };
enum { SORT_RUNS, MERGE_RUNS, COPY_INPUT, APPLY_UPDATES };

static bool scatters(const ig_node *node)
{
    return node->op == IG_OP_SCATTER;
}

static const ig_type *key_type(const ig_node *node)
{
    return &node->inputs[scatters(node)]->type;
}

static int key_bytes(const ig_node *node)
{
    return ingot_dtype_size(key_type(node)->dtype) == 8 ? 8 : 4;
}

static void propose(ig_proposal *p)
{
    if (p->step->node->op == IG_OP_SORT || scatters(p->step->node)) ig_propose(p, 0);
}

static void describe(const ig_step *step, const ig_tactic *tactic, ig_tactic_info *info)
{
    (void)tactic;
    snprintf(info->name, sizeof info->name, "%s", ig_op_name(step->node->op));
}

static void write_scatter(ig_emitter *e, const ig_node *node)
{
    static const char *const folds[] = {[IG_REDUCE_SUM] = "add",
                                        [IG_REDUCE_PRODUCT] = "mul",
                                        [IG_REDUCE_MAX] = "max",
                                        [IG_REDUCE_MIN] = "min"};
    ig_define(e, "REPLACES", node->irregular.replaces);
    ig_code(e, "typedef %s Register;\n#define FOLD op_%s\n",
            ig_register_name(node->inputs[0]->type.dtype), folds[node->irregular.kind]);
    ig_include(e, ig_cuda_source_scatter);
    ig_add_entry(e, "copy_input", 0);
    ig_add_entry(e, "apply_updates", 0);
}

static void write_source(ig_emitter *e, const ig_cuda_card *card, const ig_tactic *tactic)
{
    (void)card, (void)tactic;
    const ig_node *node = e->step->node;
    const ig_type *keys = key_type(node);
    ig_define(e, "THREADS", THREADS);
    ig_define(e, "TILE", TILE);
    ig_define(e, "DESCENDING", node->irregular.descending);
    ig_define(e, "TUPLES", !scatters(node) && keys->dims[2] != IG_ONE);
    ig_define(e, "FRACTION_BITS", ig_fraction_bits(keys->dtype));
    ig_define(e, "IS_SIGNED", ig_dtype_is_signed(keys->dtype));
    ig_define(e, "IS_BOOL", keys->dtype == INGOT_BOOL);
    ig_code(e, "typedef u%d Bits;\ntypedef u%d Key;\n", 8 * (int)ingot_dtype_size(keys->dtype),
            8 * key_bytes(node));
    ig_write_strided(e, "ig_sort_pass");
    ig_include(e, ig_cuda_source_sort);
    ig_add_entry(e, "sort_runs", 0);
    ig_add_entry(e, "merge_runs", 0);
    if (scatters(node)) write_scatter(e, node);
}

static int merge_count(int64_t length)
{
    int count = 0;
    while (count < MAX_MERGES && (int64_t)TILE << count < length) count++;
    return count;
}

/* The passes write to two lists in turn. The last pass of a sort needs none. */
static int64_t list_bytes(const ig_node *node, const int64_t *dim_values)
{
    const ig_dim *dims = key_type(node)->dims;
    return 2 * key_bytes(node) * dim_values[dims[0]] * (scatters(node) ? 1 : dim_values[dims[1]]);
}

static size_t workspace_bytes(const ig_step *step, const ig_tactic *tactic,
                              const int64_t *dim_values)
{
    (void)tactic;
    const ig_node *node = step->node;
    int64_t length = dim_values[key_type(node)->dims[!scatters(node)]];
    return (size_t)(ig_min(merge_count(length) + scatters(node), 2) * list_bytes(node, dim_values));
}

static void *list_after(const ig_binding *b, int pass)
{
    int64_t offset = pass % 2 * list_bytes(b->step->node, b->operands->dim_values);
    return offset ? (char *)b->operands->workspace + offset : b->operands->workspace;
}

/* For a pass that has its keys and `kept`. */
static void bind_sorting(ig_binding *b, ig_sort_pass *pass)
{
    int64_t rows = pass->keys.dims[0], length = pass->keys.dims[1];
    if (b->pass == 0) {
        for (pass->width = 1; pass->width < ig_min(length, TILE);) pass->width *= 2;
        pass->runs = ig_ceil_div(length, pass->width);
        b->entry = SORT_RUNS;
        b->blocks = ig_ceil_div(rows * pass->runs * pass->width, TILE);
    } else {
        pass->width = (int64_t)TILE << (b->pass - 1);
        pass->runs = ig_ceil_div(length, pass->width);
        pass->from = list_after(b, b->pass - 1);
        b->entry = MERGE_RUNS;
        b->blocks = ig_ceil_div(rows * pass->runs * ig_min(pass->width, pass->kept), THREADS);
    }
    b->goes_on = scatters(b->step->node) || b->pass < merge_count(length);
    pass->to = b->goes_on ? list_after(b, b->pass) : NULL;
}

static void bind_scatter(ig_binding *b, ig_sort_pass *pass)
{
    const ig_strided *rows = &pass->tensors[1];
    pass->keys = (ig_strided){rows->data, {0, rows->strides[0]}, {1, rows->dims[0], 1}};
    pass->kept = rows->dims[0];
    int merges = merge_count(pass->kept);
    if (b->pass <= merges) {
        bind_sorting(b, pass);
        return;
    }
    bool copies = b->goes_on = b->pass == merges + 1;
    pass->from = list_after(b, merges);
    b->entry = copies ? COPY_INPUT : APPLY_UPDATES;
    b->blocks = ig_ceil_div(ig_tensor_count(&b->operands->inputs[copies ? 0 : 2]), THREADS);
}

static ingot_status bind(ig_binding *b, ingot_error *error)
{
    (void)error;
    ig_sort_pass *pass = b->arguments;
    ig_bind_strided(b, pass->tensors);
    b->threads = THREADS;
    if (scatters(b->step->node)) {
        bind_scatter(b, pass);
    } else {
        pass->keys = pass->tensors[0];
        pass->kept = pass->tensors[1].dims[1];
        bind_sorting(b, pass);
    }
    return INGOT_OK;
}

const ig_cuda_family ig_cuda_sort = {
    .propose = propose,
    .describe = describe,
    .write = write_source,
    .fixed_argument_bytes = sizeof(ig_sort_pass),
    .further_passes = MAX_MERGES + 2,
    .bind = bind,
    .workspace_bytes = workspace_bytes,
};
