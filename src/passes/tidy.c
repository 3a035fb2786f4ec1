/* Drops the copies that choosing precisions has left with nothing to convert. */
#include "passes/pass_list.h"

static ig_value *tidy(ig_rewriter *rw, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    if (node->op == IG_OP_VIEW)
        return ig_view_of(&rw->b, node->inputs[0], &node->view, type->rank, type->dims);
    bool copies = node->op == IG_OP_MAP && node->epilogue.count == 1 &&
                  node->epilogue.instrs[0].op == IG_LOAD &&
                  node->inputs[0]->type.dtype == type->dtype;
    return copies ? node->inputs[0] : NULL;
}

const ig_pass ig_pass_tidy = {"tidy", .rule = tidy};
