/* A product, a softmax along its rows and a second product become one node, so that the scores are
 * never stored. Whatever was fused into the first product, such as a scale or a mask, becomes the
 * node's prologue. */
#include "passes/pass_list.h"
#include "passes/splice.h"

/* An operand is stored without the scale that is taken off it, so that must not be far from 1. */
#define LEAST_SCALE (1.0 / 64)

static const ig_node *sole_source(const ig_rewriter *rw, const ig_value *value, ig_op op)
{
    return ig_is_shared(rw, value) ? NULL : ig_made_by(value, op);
}

static bool only_rounds(ig_program program)
{
    for (int i = 0; i < program.count; i++) {
        const ig_scalar_op op = program.instrs[i].op;
        if (op != IG_ACC && op != IG_ROUND_F16 && op != IG_ROUND_BF16) return false;
    }
    return true;
}

/* The constant by which a map multiplies its input; or 0. */
static double scale_of(const ig_node *map)
{
    if (map->op != IG_OP_MAP || map->epilogue.count != 3) return 0;
    const ig_instr *instrs = map->epilogue.instrs, *last = &instrs[2];
    if (last->op != IG_MUL && last->op != IG_DIV) return 0;
    const ig_instr *left = &instrs[last->args[0]], *right = &instrs[last->args[1]];
    if (last->op == IG_MUL && left->op == IG_CONST && right->op == IG_LOAD)
        return left->constant.real;
    if (left->op != IG_LOAD || right->op != IG_CONST) return 0;
    return last->op == IG_MUL ? right->constant.real : 1 / right->constant.real;
}

/* Exporters scale the queries and the keys, which would cost a kernel each. */
static ig_value *unscaled(ig_builder *b, ig_value *value, double *scale, int depth)
{
    const ig_node *node = value->node;
    if (!node || depth == 0) return value;
    double own = scale_of(node);
    if (own >= LEAST_SCALE && own <= 1 && node->inputs[0]->type.dtype == value->type.dtype) {
        *scale *= own;
        return node->inputs[0];
    }
    if (node->op != IG_OP_VIEW && node->op != IG_OP_RESHAPE) return value;
    ig_value *source = unscaled(b, node->inputs[0], scale, depth - 1);
    if (source == node->inputs[0]) return value;
    return node->op == IG_OP_VIEW
               ? ig_view_of(b, source, &node->view, value->type.rank, value->type.dims)
               : ig_reshape(b, source, value->type.rank, value->type.dims);
}

static bool target_takes(const ig_rewriter *rw, const ig_value *operand)
{
    const ig_target *target = &rw->options->target;
    ingot_dtype dtype = ig_product_dtype(rw->options, operand->type.dtype);
    int64_t row = ig_dim_const_or(rw->b.dims, operand->type.dims[operand->type.rank - 1], 0);
    return (target->attention_types >> dtype & 1) && row > 0 && row <= target->max_attention_row &&
           row * (int64_t)ingot_dtype_size(dtype) % target->pixel_alignment == 0;
}

static ig_value *fuse_attention(ig_rewriter *rw, const ig_node *mix)
{
    enum { MOST_MOVES = 8 };
    if (mix->op != IG_OP_MATMUL || mix->inputs[0] == mix->inputs[1]) return NULL;
    const ig_type *type = &mix->outputs[0]->type;
    const ig_node *softmax = sole_source(rw, mix->inputs[0], IG_OP_SOFTMAX);
    if (!softmax || softmax->normalize.axes != 1u << (type->rank - 1) ||
        !only_rounds(softmax->epilogue))
        return NULL;
    const ig_node *scores = sole_source(rw, softmax->inputs[0], IG_OP_MATMUL);
    if (!scores || !target_takes(rw, scores->inputs[0]) || !target_takes(rw, mix->inputs[1]))
        return NULL;
    if (ig_is_kept_wide(rw->options, scores) || ig_is_kept_wide(rw->options, softmax) ||
        ig_is_kept_wide(rw->options, rw->visit))
        return NULL;

    ig_builder *b = &rw->b;
    ig_absorb(rw, scores);
    ig_absorb(rw, softmax);
    double scale = 1;
    ig_value *operands[3] = {unscaled(b, scores->inputs[0], &scale, MOST_MOVES)};
    operands[1] = ig_swap_last_axes(b, unscaled(b, scores->inputs[1], &scale, MOST_MOVES));
    operands[2] = mix->inputs[1];
    ig_expr first = {.b = b}, second = {.b = b};
    ig_reg product = ig_expr_with(&first, IG_MUL, ig_expr_acc(&first, INGOT_FLOAT32), scale);
    ig_formula prologue = {&first, ig_splice(rw, &first, scores, scores->epilogue,
                                             (ig_splice_options){.accumulator = &product})};
    ig_node node = {.op = IG_OP_ATTENTION, .inputs = operands, .output_count = 1};
    return ig_emit_with(b, &node, type, prologue, ig_splice_whole(rw, &second, mix, mix->epilogue));
}

const ig_pass ig_pass_attention = {"attention", .rule = fuse_attention};
