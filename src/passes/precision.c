/* Chooses the type in which each floating tensor is stored. Programs compute in FP32 whatever it
 * is.
 *
 * FP16 and BF16 narrow only what products read and write. The rest, such as sums of squares and
 * coordinates, is small and would overflow or blur, so it keeps its range. A result that is
 * narrowed to FP16 saturates: trained networks may pass its range in a few elements, and one
 * infinity would turn all that follows into NaN.
 *
 * What a calibrated layer hands on as floats may be BF16 if its readers make bytes of it, as a
 * depthwise convolution or the sum with a shortcut does: that has more digits than the bytes on
 * either side. */
#include "passes/pass_list.h"
#include "passes/splice.h"
#include "passes/views.h"
#include "passes/weights.h"

#include <stdlib.h>

/* What becomes of a value, directly or through views, reshapes and concatenations. */
enum { IS_OUTPUT = 1, IS_READ = 2, IS_MULTIPLIED = 4, NEEDS_DIGITS = 8, NEEDS_RANGE = 16 };

typedef struct {
    unsigned uses;
    ig_value *converted; /* the copy that products read, where they need one */
} value_facts;

ingot_dtype ig_product_dtype(const ig_pass_options *options, ingot_dtype dtype)
{
    switch (options->precision) {
    case INGOT_PRECISION_DEFAULT: break;
    case INGOT_PRECISION_FP16: dtype = INGOT_FLOAT16; break;
    case INGOT_PRECISION_BF16: dtype = INGOT_BFLOAT16; break;
    default: dtype = INGOT_FLOAT32;
    }
    return options->target.narrow_types >> dtype & 1 ? dtype : INGOT_FLOAT32;
}

ingot_dtype ig_io_dtype(ingot_dtype io_type, ingot_dtype dtype)
{
    return io_type && ig_is_product_dtype(dtype) ? io_type : dtype;
}

static int compare_sources(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

bool ig_is_kept_wide(const ig_pass_options *options, const ig_node *node)
{
    for (int i = 0; options->wide_count && i < node->origin.count; i++)
        if (bsearch(&node->origin.sources[i], options->wide, options->wide_count,
                    sizeof *options->wide, compare_sources))
            return true;
    return false;
}

static bool is_wide_product(const ig_rewriter *rw, const ig_node *node)
{
    if (node->op == IG_OP_ATTENTION) return false;
    return (node->op == IG_OP_MATMUL && rw->options->target.has_wide_matmul) ||
           ig_is_kept_wide(rw->options, node);
}

static int multiplied_count(const ig_node *node)
{
    if (node->op == IG_OP_ATTENTION) return 3;
    return node->op == IG_OP_MATMUL ? 2 : node->op == IG_OP_CONV && !node->conv.quantized;
}

static bool is_between_bytes(const ig_rewriter *rw, const ig_node *node, int input)
{
    const ig_node *before = ig_made_by(ig_behind_views(node->inputs[input]), IG_OP_CONV);
    if (!rw->options->target.narrows_between_bytes || !rw->options->range_count || !before ||
        !before->conv.quantized || !ig_dtype_is_byte(node->outputs[0]->type.dtype))
        return false;
    if (input >= multiplied_count(node)) return node->op != IG_OP_PLUGIN;
    return node->op == IG_OP_CONV && node->conv.groups > 1 && ig_weights_of(rw, node).columns == 1;
}

static void find_uses(ig_rewriter *rw)
{
    const ig_graph *old = rw->old;
    value_facts *facts = rw->state = ig_scratch(rw, old->value_count, sizeof *facts);
    if (!facts) return;
    for (int i = 0; i < old->output_count; i++) facts[old->outputs[i].value->id].uses = IS_OUTPUT;
    for (int n = old->body.node_count - 1; n >= 0; n--) {
        const ig_node *node = old->body.nodes[n];
        for (int i = 0; ig_is_live(rw, node) && i < node->input_count; i++) {
            bool narrows = i < multiplied_count(node) && !is_wide_product(rw, node);
            unsigned uses = narrows ? IS_READ | IS_MULTIPLIED : IS_READ;
            if (!is_between_bytes(rw, node, i)) uses |= NEEDS_DIGITS;
            if (i < multiplied_count(node) && ig_is_kept_wide(rw->options, node))
                uses |= NEEDS_RANGE;
            facts[node->inputs[i]->id].uses |=
                ig_is_kernel(node) ? uses : facts[node->outputs[0]->id].uses;
        }
    }
}

static ingot_dtype stored_dtype(const ig_rewriter *rw, const ig_value *old, bool from_products)
{
    unsigned uses = ((const value_facts *)rw->state)[old->id].uses;
    ingot_dtype dtype = old->type.dtype;
    if (!ig_is_product_dtype(dtype)) return dtype;
    if (uses == IS_OUTPUT) return ig_io_dtype(rw->options->io_type, dtype);
    if (uses & NEEDS_RANGE || ig_is_kept_wide(rw->options, rw->visit)) return INGOT_FLOAT32;
    if (uses && !(uses & (IS_OUTPUT | NEEDS_DIGITS))) return INGOT_BFLOAT16;
    ingot_dtype narrow = ig_product_dtype(rw->options, dtype);
    return from_products || (uses & IS_MULTIPLIED) || narrow == dtype ? narrow : INGOT_FLOAT32;
}

static ig_value *as_dtype(ig_builder *b, ig_value *value, ingot_dtype dtype)
{
    return value->type.dtype == dtype ? value : ig_copy(b, value, dtype);
}

static ig_value *choose_for_concat(ig_rewriter *rw, const ig_node *node)
{
    bool all_narrow = true;
    for (int i = 0; i < node->input_count; i++)
        all_narrow &= ig_dtype_is_narrow(node->inputs[i]->type.dtype);
    ingot_dtype dtype = stored_dtype(rw, node->outputs[0], all_narrow);
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = as_dtype(&rw->b, node->inputs[i], dtype);
    return ig_keep(rw, node, &dtype);
}

static bool is_narrowed_to_fp16(const ig_rewriter *rw, const ig_node *node,
                                const ingot_dtype *dtypes)
{
    for (int i = 0; i < node->output_count; i++)
        if (dtypes[i] != INGOT_FLOAT16 || node->outputs[i]->type.dtype == INGOT_FLOAT16 ||
            ((const value_facts *)rw->state)[node->outputs[i]->id].uses == IS_OUTPUT)
            return false;
    return node->epilogue.count > (node->op == IG_OP_MAP); /* a plain copy may yet be dropped */
}

static ig_value *keep_saturated(ig_rewriter *rw, const ig_node *node)
{
    ig_type *types = ig_scratch(rw, node->output_count, sizeof *types);
    for (int i = 0; types && i < node->output_count; i++) {
        types[i] = node->outputs[i]->type;
        types[i].dtype = INGOT_FLOAT16;
    }
    ig_expr first = {.b = &rw->b}, second = {.b = &rw->b};
    ig_formula prologue = ig_splice_whole(rw, &first, node, node->prologue),
               epilogue = ig_splice_whole(rw, &second, node, node->epilogue);
    epilogue.result = ig_expr_with(
        &second, IG_MAX, ig_expr_with(&second, IG_MIN, epilogue.result, IG_F16_MAX), -IG_F16_MAX);
    return ig_replace_results(rw, node, ig_emit_with(&rw->b, node, types, prologue, epilogue));
}

static ig_value *choose_for_kernel(ig_rewriter *rw, const ig_node *node)
{
    for (int i = 0; i < multiplied_count(node) && !is_between_bytes(rw, rw->visit, i); i++) {
        ingot_dtype dtype = is_wide_product(rw, rw->visit)
                                ? INGOT_FLOAT32
                                : ig_product_dtype(rw->options, rw->visit->inputs[0]->type.dtype);
        ig_value **converted = &((value_facts *)rw->state)[rw->visit->inputs[i]->id].converted;
        if (!*converted || (*converted)->type.dtype != dtype)
            *converted = as_dtype(&rw->b, node->inputs[i], dtype);
        node->inputs[i] = *converted;
    }
    ingot_dtype *dtypes = ig_scratch(rw, node->output_count, sizeof *dtypes);
    for (int i = 0; dtypes && i < node->output_count; i++)
        dtypes[i] = stored_dtype(rw, node->outputs[i],
                                 multiplied_count(node) > 0 && !is_wide_product(rw, rw->visit));
    return dtypes && is_narrowed_to_fp16(rw, node, dtypes) ? keep_saturated(rw, node)
                                                           : ig_keep(rw, node, dtypes);
}

/* A plugin gets and gives the types that it was defined with. */
static ig_value *choose_for_plugin(ig_rewriter *rw, const ig_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        node->inputs[i] = as_dtype(&rw->b, node->inputs[i], rw->visit->inputs[i]->type.dtype);
    return ig_keep(rw, node, NULL);
}

static ig_value *choose_precision(ig_rewriter *rw, const ig_node *node)
{
    switch (node->op) {
    case IG_OP_CONST: return NULL;
    case IG_OP_INPUT:
        return ig_keep(
            rw, node,
            &(ingot_dtype){ig_io_dtype(rw->options->io_type, node->outputs[0]->type.dtype)});
    case IG_OP_VIEW:
    case IG_OP_RESHAPE: return ig_keep(rw, node, &node->inputs[0]->type.dtype);
    case IG_OP_CONCAT: return choose_for_concat(rw, node);
    case IG_OP_PLUGIN: return choose_for_plugin(rw, node);
    default: return choose_for_kernel(rw, node);
    }
}

static ig_value *convert_output(ig_rewriter *rw, int index, ig_value *value)
{
    return as_dtype(&rw->b, value,
                    ig_io_dtype(rw->options->io_type, rw->old->outputs[index].value->type.dtype));
}

const ig_pass ig_pass_precision = {"precision", find_uses, choose_precision, convert_output, NULL};
