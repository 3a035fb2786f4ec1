/* A long reduction with few results cannot fill a GPU. Its outermost extent, or a factor of its
 * only one, becomes an axis of a partial result, which a second reduction folds. */
#include "passes/pass_list.h"
#include "passes/splice.h"

enum { MIN_LENGTH = 1 << 13, MAX_PARTS = 512, MIN_PARTS = 8 };

/* The prologue's domain with its first extent cut in two, or false if it has no fit factor. */
static bool cut_extent(ig_dims *pool, const ig_node *node, ig_shaped_view *cut)
{
    int axis = node->outputs[0]->type.rank;
    int64_t length = ig_dim_const_or(pool, node->reduce.extents[0], 1), parts = MAX_PARTS;
    while (length % parts) parts--;
    if (parts < MIN_PARTS || cut->type.rank == INGOT_MAX_RANK) return false;
    cut->type.rank++;
    cut->type.dims[axis] = ig_dim_const(pool, parts);
    cut->view.step[axis] = cut->type.dims[axis + 1] = ig_dim_const(pool, length / parts);
    cut->view.source[axis + 1] = axis;
    cut->view.step[axis + 1] = IG_ONE;
    return true;
}

static ig_value *split_reduction(ig_rewriter *rw, const ig_node *node)
{
    if (node->op != IG_OP_REDUCE) return NULL;
    ig_dims *pool = rw->b.dims;
    const ig_type *type = &node->outputs[0]->type;
    if (ig_dim_low(pool, ig_dim_product(pool, type->dims, type->rank)) >=
            rw->options->target.parallel_results ||
        ig_dim_high(pool, ig_dim_product(pool, node->reduce.extents, node->reduce.rank)) <
            MIN_LENGTH)
        return NULL;
    ig_type domain = ig_reduce_domain(node);
    ig_shaped_view cut = ig_whole_view(&domain);
    if (node->reduce.rank == 1 && !cut_extent(pool, node, &cut)) return NULL;

    ig_type partial_type = cut.type;
    partial_type.rank = type->rank + 1;
    partial_type.dtype = node->prologue.instrs[node->prologue.count - 1].type;
    ig_node stage = *node;
    stage.reduce.rank = cut.type.rank - partial_type.rank;
    for (int i = 0; i < stage.reduce.rank; i++)
        stage.reduce.extents[i] = cut.type.dims[partial_type.rank + i];
    ig_expr term = {.b = &rw->b}, plain = {.b = &rw->b}, part = {.b = &rw->b},
            epilogue = {.b = &rw->b};
    ig_reg first = ig_splice(rw, &term, node, node->prologue, (ig_splice_options){.through = &cut});
    ig_value *partial = ig_emit_with(&rw->b, &stage, &partial_type, (ig_formula){&term, first},
                                     (ig_formula){&plain, ig_expr_acc(&plain, partial_type.dtype)});

    stage.reduce = (ig_reduce){node->reduce.kind, 1, {partial_type.dims[type->rank]}};
    ig_reg last = ig_splice(rw, &epilogue, node, node->epilogue, (ig_splice_options){0});
    return ig_emit_with(&rw->b, &stage, type, (ig_formula){&part, ig_expr_load(&part, partial)},
                        (ig_formula){&epilogue, last});
}

const ig_pass ig_pass_split_reductions = {"split reductions", .rule = split_reduction};
