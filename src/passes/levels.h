/* Tensors of bytes that stand for floats: scale * (level - zero_point). */
#ifndef IG_PASSES_LEVELS_H
#define IG_PASSES_LEVELS_H

#include "passes/rewrite.h"

typedef struct {
    ig_value *levels;
    float scale; /* positive */
    int zero_point;
} ig_levels;

/* A new map that gives the floats. */
ig_value *ig_dequantize(ig_builder *b, ig_levels x, ingot_dtype dtype);
/* Whether the value comes from such a map, which is then `out`. */
bool ig_match_levels(const ig_value *value, ig_levels *out);
/* Whether each result of the node is one of its inputs' elements, chosen by position or order. It
 * then makes no difference whether they are quantized before the node or after it. */
bool ig_only_picks(const ig_node *node);

#endif
