/* The passes, in the order that ig_optimize runs them. Each is described in its own file. */
#ifndef IG_PASSES_PASS_LIST_H
#define IG_PASSES_PASS_LIST_H

#include "passes/rewrite.h"

extern const ig_pass ig_pass_simplify;
extern const ig_pass ig_pass_products;
extern const ig_pass ig_pass_fold_into_conv;
extern const ig_pass ig_pass_transposed_conv;
extern const ig_pass ig_pass_quantize;
extern const ig_pass ig_pass_integers;
extern const ig_pass ig_pass_stems;
extern const ig_pass ig_pass_decompose;
extern const ig_pass ig_pass_fuse;
extern const ig_pass ig_pass_attention;
extern const ig_pass ig_pass_siblings;
extern const ig_pass ig_pass_split_reductions;
extern const ig_pass ig_pass_precision;
extern const ig_pass ig_pass_tidy;
extern const ig_pass ig_pass_place;

/* The type in which a product of the model's `dtype` is computed. */
ingot_dtype ig_product_dtype(const ig_pass_options *options, ingot_dtype dtype);
/* The type in which an input or an output of the model's `dtype` is stored. */
ingot_dtype ig_io_dtype(ingot_dtype io_type, ingot_dtype dtype);
/* NULL unless the node is a calibrated layer. */
const ig_layer_range *ig_range_of(const ig_rewriter *rw, const ig_node *node);
/* Whether any of the model's nodes that it came from is among the options' wide ones. */
bool ig_is_kept_wide(const ig_pass_options *options, const ig_node *node);

#endif
