/* What the passes may know of a back end.
 *
 * The kernels of a placed graph are map, reduce, matmul, conv, the ops of graph/vision.h, and the
 * composites that the target runs whole. Every back end runs any map, reduce and vision op, on
 * tensors of any dtype and strides. Besides:
 *
 * - A matmul has operands of one float type that the target computes in, with any strides.
 * - A conv is not transposed, and has const nodes for weights (of any float type) and bias. Its x
 *   is of a type that the target computes in. Its channels are adjacent, and its offset and other
 *   strides are non-negative multiples of `pixel_alignment` (windows of x may overlap). One that is
 *   quantized is not depthwise, and no sum of it has more than IG_MAX_INTEGER_DEPTH terms.
 * - An attention's operands lie so too, along their last axis, which has a fixed size that is a
 *   multiple of `pixel_alignment` bytes.
 *
 * Results and epilogue inputs have any dtype and strides, and usually adjacent channels. No
 * kernel's result overlaps one of its inputs, but see `updates_in_place`. */
#ifndef IG_GRAPH_TARGET_H
#define IG_GRAPH_TARGET_H

#include "graph/graph.h"

/* So many products of two bytes fit in INT32. */
#define IG_MAX_INTEGER_DEPTH 65536

/* Whether a convolution with these channels in each group and these taps may be quantized. Narrow
 * groups would leave most of each integer instruction unused. */
static inline bool ig_suits_integers(int64_t groups, int64_t channels, int64_t taps)
{
    return (groups == 1 || channels >= 4) && taps > 0 && channels <= IG_MAX_INTEGER_DEPTH / taps;
}

typedef struct {
    unsigned narrow_types; /* a bit for each of FP16 and BF16 in which it computes, besides FP32 */
    bool has_wide_matmul;  /* but for a matmul, which takes FP32 alone */
    bool narrows_between_bytes; /* see passes/precision.c */
    /* The most taps of a quantized convolution that has both padding and a zero point; 0 for any.
     */
    int max_offset_taps;
    int pixel_alignment;  /* bytes */
    int max_conv_results; /* above 1, sibling convolutions are merged */
    /* Convolutions over few channels are re-laid to read rows of about this many bytes; or 0. */
    int stem_row_bytes;
    /* A reduction with fewer results than this is done in two stages where that helps; or 0. */
    int64_t parallel_results;
    /* Whether it has a kernel for this composite, at any strides and floats. NULL for none. */
    bool (*runs_whole)(const ig_node *composite);
    bool fuses_after_normalize; /* a softmax or norm that it runs whole always has an epilogue */
    unsigned attention_types;   /* a bit for each type in which it has a kernel for attention */
    int max_attention_row;
    /* A map or a conv may write its result over an input that it only loads, and that lies alike.
     */
    bool updates_in_place;
} ig_target;

#endif
