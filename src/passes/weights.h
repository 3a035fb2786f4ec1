/* For passes that give a convolution new weights. */
#ifndef IG_PASSES_WEIGHTS_H
#define IG_PASSES_WEIGHTS_H

#include "passes/rewrite.h"

/* A conv's constants. The sizes are those of the weights' first two axes, and of all the rest. */
typedef struct {
    const void *weights, *bias;
    ingot_dtype dtype;
    int64_t rows, columns, taps, filters;
} ig_conv_weights;

/* FP32, FP16 or BF16: what tuned kernels take. */
bool ig_is_product_dtype(ingot_dtype dtype);
/* Every conv has constant weights after the pass "products". */
ig_conv_weights ig_weights_of(const ig_rewriter *rw, const ig_node *conv);
/* The greatest magnitude in a filter of a convolution that is not transposed. */
double ig_largest_weight(const ig_conv_weights *weights, int64_t filter);
/* FP32 [filters, channels, the window's taps...]. */
ig_type ig_weights_type(ig_builder *b, int64_t filters, int64_t channels, const ig_window *window);
/* Zeroed FP32 constants: of that type, and of [filters]. */
ig_value *ig_new_weights(ig_builder *b, int64_t filters, int64_t channels, const ig_window *window,
                         float **data);
ig_value *ig_new_bias(ig_builder *b, int64_t filters, float **data);
bool ig_has_plain_epilogue(const ig_node *node);
/* The node again, with other operands. `conv` may be a changed copy. */
ig_value *ig_emit_conv(ig_rewriter *rw, const ig_node *conv, ig_value *x, ig_value *weights,
                       ig_value *bias, const ig_type *types);

#endif
