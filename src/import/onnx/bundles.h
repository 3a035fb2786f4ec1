/* What a name stands for when it is not one tensor. Bundles exist only during import.
 *
 * A bundle travels as an ig_value with no dtype. An optional that is present is just its element.
 */
#ifndef IG_IMPORT_ONNX_BUNDLES_H
#define IG_IMPORT_ONNX_BUNDLES_H

#include "import/onnx/lowering.h"

/* Consecutive elements of a sequence. */
typedef struct {
    enum {
        IG_PART_ELEMENT,
        IG_PART_STACK,  /* any number of them, along a new first axis */
        IG_PART_JOINED, /* any number, concatenated along `axis` */
        IG_PART_CUT,    /* likewise, and `split` tells them apart, as in SplitToSequence */
        IG_PART_EARLIER /* within a loop, all that came before this trip; `value` only marks it */
    } kind;
    int axis;
    ig_value *value, *split;
} ig_onnx_part;

typedef enum {
    IG_ONNX_ONE_TENSOR, /* not a bundle */
    IG_ONNX_NOTHING,    /* an empty optional */
    IG_ONNX_SEQUENCE,
    IG_ONNX_EITHER /* one of two things that no one type fits, such as tensors of two ranks */
} ig_onnx_kind;

typedef struct {
    ig_value value;
    ig_onnx_kind kind;
    ig_onnx_part *parts;
    int part_count;
    ig_value *condition, *ways[2]; /* of an either; ways[true] holds where the condition does */
    int depth;                     /* of eithers within eithers */
} ig_onnx_bundle;

ig_onnx_kind ig_onnx_kind_of(const ig_value *x);
/* For an x that is one. */
const ig_onnx_bundle *ig_onnx_bundle_of(const ig_value *x);
/* With zeroed parts. NULL, and the builder fails, when memory or effort runs out. */
ig_onnx_bundle *ig_onnx_new_bundle(ig_lowering *op, ig_onnx_kind kind, int part_count);
/* False, and the builder fails, unless x is of this kind. `what` names it. */
bool ig_onnx_check_kind(ig_lowering *op, const ig_value *x, ig_onnx_kind kind, const char *what);

/* The sequence with `removed` parts from `at` on replaced by `added`, which may be NULL. */
ig_value *ig_onnx_splice(ig_lowering *op, const ig_value *sequence, int at, int removed,
                         const ig_onnx_part *added);
/* Refuses the node for what it asks of such a part. */
ig_value *ig_onnx_refuse_part(ig_lowering *op, const ig_onnx_part *part);
/* All the elements along a new first axis, or concatenated along one of theirs. */
ig_value *ig_onnx_stack(ig_lowering *op, const ig_onnx_part *parts, int count);
ig_value *ig_onnx_join(ig_lowering *op, const ig_onnx_part *parts, int count, int64_t axis);

ig_value *ig_onnx_move_axis(ig_builder *b, ig_value *x, int from, int to);
/* Axes `axis` and `axis` + 1 as one. */
ig_value *ig_onnx_merge_axes(ig_builder *b, ig_value *x, int axis);
/* Entry `index` of an axis, without that axis. */
ig_value *ig_onnx_layer_at(ig_builder *b, ig_value *x, int axis, ig_dim index);
ig_value *ig_onnx_zeroes(ig_builder *b, const ig_type *type);

#endif
