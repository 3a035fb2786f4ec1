/* Convolutions of one input, with one window and one epilogue, become one with several results. */
#include "passes/pass_list.h"
#include "passes/weights.h"

enum { MAX_SIBLINGS = 8, MAX_FAMILIES_TRIED = 8 };

typedef struct family {
    const ig_node *members[MAX_SIBLINGS];
    int count;
    struct family *next; /* of the same input */
} family;

static bool can_have_siblings(const ig_node *node)
{
    return node->op == IG_OP_CONV && node->conv.groups == 1 && !node->conv.quantized &&
           node->output_count == 1 && node->input_count == ig_operand_count(node) &&
           !ig_program_uses(node->epilogue, IG_COORD);
}

static bool are_siblings(const ig_node *a, const ig_node *b)
{
    const ig_window *first = &a->conv.window, *second = &b->conv.window;
    const ig_type *a_type = &a->outputs[0]->type, *b_type = &b->outputs[0]->type;
    for (int s = 0; s < first->rank; s++)
        if (first->taps[s] != second->taps[s] || first->stride[s] != second->stride[s] ||
            first->dilation[s] != second->dilation[s] || first->before[s] != second->before[s] ||
            a_type->dims[2 + s] != b_type->dims[2 + s])
            return false;
    return a_type->dtype == b_type->dtype && ig_program_equal(a->epilogue, b->epilogue);
}

/* The state is each convolution's family, by the id of its result. */
static void find_families(ig_rewriter *rw)
{
    family **of_result = rw->state = ig_scratch(rw, rw->old->value_count, sizeof(family *));
    family **of_input = ig_scratch(rw, rw->old->value_count, sizeof(family *));
    int most = rw->options->target.max_conv_results;
    for (int n = 0; of_result && of_input && most > 1 && n < rw->old->body.node_count; n++) {
        const ig_node *node = rw->old->body.nodes[n];
        if (!can_have_siblings(node) || !ig_is_live(rw, node)) continue;
        family **newest = &of_input[node->inputs[0]->id], *found = NULL, *f = *newest;
        for (int tried = 0; f && !found && tried < MAX_FAMILIES_TRIED; tried++, f = f->next)
            if (f->count < most && f->count < MAX_SIBLINGS && are_siblings(f->members[0], node))
                found = f;
        if (!found) {
            found = ig_scratch(rw, 1, sizeof *found);
            if (!found) return;
            found->next = *newest;
            *newest = found;
        }
        found->members[found->count++] = node;
        of_result[node->outputs[0]->id] = found;
    }
}

static ig_value *merge(ig_rewriter *rw, const ig_node *first, const family *f)
{
    ig_type types[MAX_SIBLINGS];
    int64_t filters = 0;
    for (int i = 0; i < f->count; i++) {
        types[i] = f->members[i]->outputs[0]->type;
        filters += ig_weights_of(rw, f->members[i]).filters;
        ig_absorb(rw, f->members[i]);
    }
    float *weight, *shift;
    ig_value *weights = ig_new_weights(&rw->b, filters, ig_weights_of(rw, first).columns,
                                       &first->conv.window, &weight);
    ig_value *bias = ig_new_bias(&rw->b, filters, &shift);
    for (int i = 0; weight && shift && i < f->count; i++) {
        ig_conv_weights part = ig_weights_of(rw, f->members[i]);
        for (int64_t at = 0; at < part.filters * part.columns * part.taps; at++)
            *weight++ = (float)ig_get_real(part.weights, part.dtype, at);
        for (int64_t at = 0; at < part.filters; at++)
            *shift++ = (float)ig_get_real(part.bias, INGOT_FLOAT32, at);
    }
    ig_node merged = *first;
    merged.output_count = f->count;
    ig_value *result = ig_emit_conv(rw, &merged, first->inputs[0], weights, bias, types);
    for (int i = 1; i < f->count && ig_builder_ok(&rw->b); i++)
        ig_replace(rw, f->members[i]->outputs[0], result->node->outputs[i]);
    return result;
}

static ig_value *merge_siblings(ig_rewriter *rw, const ig_node *node)
{
    const family *f = ((family **)rw->state)[node->outputs[0]->id];
    if (!f || f->count == 1) return NULL;
    return f->members[0] == rw->visit ? merge(rw, node, f) : rw->mapped[node->outputs[0]->id];
}

const ig_pass ig_pass_siblings = {"siblings", find_families, .rule = merge_siblings};
