#include "import/inlining.h"

enum { MAX_VISITS = 1024, MAX_DEPTH = 48, MAX_INSTRS = 384, MAX_MAP_INSTRS = 32, MAX_STACKED = 8 };

typedef struct {
    ig_expr *e;
    int visits, depth;
} inliner;

static ig_reg element(inliner *in, ig_value *x, const ig_reg *at);

static ig_reg index_of(ig_expr *e, ig_dim dim)
{
    return ig_expr_dim(e, INGOT_INT32, dim);
}

static ig_reg through_view(inliner *in, const ig_node *node, const ig_reg *at)
{
    ig_expr *e = in->e;
    const ig_view *view = &node->view;
    ig_reg source[INGOT_MAX_RANK] = {0};
    for (int axis = 0; axis < node->inputs[0]->type.rank; axis++)
        source[axis] = index_of(e, view->start[axis]);
    for (int axis = 0; axis < node->outputs[0]->type.rank; axis++) {
        int from = view->source[axis];
        if (from < 0) continue;
        ig_reg moved = ig_expr_binary(e, IG_MUL, at[axis], index_of(e, view->step[axis]));
        source[from] = ig_expr_binary(e, IG_ADD, moved, source[from]);
    }
    return element(in, node->inputs[0], source);
}

/* The last axes that both sides share keep their coordinates. */
static ig_reg through_reshape(inliner *in, const ig_node *node, const ig_reg *at)
{
    ig_expr *e = in->e;
    const ig_type *from = &node->inputs[0]->type, *to = &node->outputs[0]->type;
    ig_reg source[INGOT_MAX_RANK] = {0}, flat = index_of(e, IG_ZERO);
    int i = from->rank, j = to->rank;
    while (i > 0 && j > 0 && from->dims[i - 1] == to->dims[j - 1]) source[--i] = at[--j];
    for (int axis = 0; axis < j; axis++) {
        flat = ig_expr_binary(e, IG_MUL, flat, index_of(e, to->dims[axis]));
        flat = ig_expr_binary(e, IG_ADD, flat, at[axis]);
    }
    while (i-- > 0) {
        ig_reg size = index_of(e, from->dims[i]);
        source[i] = i ? ig_expr_binary(e, IG_REM, flat, size) : flat;
        flat = ig_expr_binary(e, IG_DIV, flat, size);
    }
    return element(in, node->inputs[0], source);
}

static bool is_stack(const ig_node *concat)
{
    for (int i = 0; i < concat->input_count; i++)
        if (concat->inputs[i]->type.dims[concat->concat_axis] != IG_ONE) return false;
    return concat->input_count <= MAX_STACKED;
}

static ig_reg through_stack(inliner *in, const ig_node *node, const ig_reg *at)
{
    ig_expr *e = in->e;
    ig_reg within[INGOT_MAX_RANK] = {0}, result = 0;
    for (int axis = 0; axis < node->outputs[0]->type.rank; axis++)
        within[axis] = axis == node->concat_axis ? index_of(e, IG_ZERO) : at[axis];
    for (int i = 0; i < node->input_count; i++) {
        ig_reg part = element(in, node->inputs[i], within);
        result =
            i ? ig_expr_select(e, ig_expr_with(e, IG_EQUAL, at[node->concat_axis], i), part, result)
              : part;
    }
    return result;
}

static ig_reg through_map(inliner *in, const ig_node *node, const ig_reg *at)
{
    ig_expr *e = in->e;
    ig_reg regs[MAX_MAP_INSTRS] = {0}, last = 0;
    for (int i = 0; i < node->epilogue.count; i++) {
        const ig_instr *instr = &node->epilogue.instrs[i];
        ig_reg args[INGOT_MAX_RANK] = {0};
        for (int a = 0; a < instr->arg_count; a++) args[a] = regs[instr->args[a]];
        switch (instr->op) {
        case IG_LOAD: last = element(in, node->inputs[instr->input], at); break;
        case IG_FETCH: last = ig_expr_fetch(e, node->inputs[instr->input], args); break;
        case IG_COORD: last = ig_expr_cast(e, instr->type, at[instr->axis]); break;
        default: last = ig_expr_instr(e, instr, args);
        }
        regs[i] = last;
    }
    return last;
}

static ig_reg spelled_out(inliner *in, ig_value *x, const ig_reg *at)
{
    const ig_node *node = x->node;
    if (node->op == IG_OP_VIEW) return through_view(in, node, at);
    if (node->op == IG_OP_RESHAPE) return through_reshape(in, node, at);
    if (node->op == IG_OP_CONCAT && is_stack(node)) return through_stack(in, node, at);
    if (node->op == IG_OP_MAP && node->epilogue.count <= MAX_MAP_INSTRS)
        return through_map(in, node, at);
    return ig_expr_fetch(in->e, x, at);
}

static ig_reg element(inliner *in, ig_value *x, const ig_reg *at)
{
    bool long_enough =
        ++in->visits > MAX_VISITS || in->depth == MAX_DEPTH || in->e->count > MAX_INSTRS;
    if (!x->node || !x->varies || long_enough) return ig_expr_fetch(in->e, x, at);
    in->depth++;
    ig_reg result = spelled_out(in, x, at);
    in->depth--;
    return result;
}

ig_reg ig_inline_element(ig_expr *e, ig_value *x, const ig_reg *at)
{
    return element(&(inliner){.e = e}, x, at);
}
