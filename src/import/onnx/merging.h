/* Making one `if` node, and one set of results, out of two ways that have been lowered. */
#ifndef IG_IMPORT_ONNX_MERGING_H
#define IG_IMPORT_ONNX_MERGING_H

#include "import/onnx/bundles.h"

/* Arrays are indexed by the condition's value. The region for true began first; neither has ended.
 */
typedef struct {
    ig_value *condition;
    uint32_t first_id; /* of the values made within the regions */
    ig_region *regions[2];
    ig_value **results[2];
    int count;
    bool merges_shapes; /* as in ig_onnx_ways */
} ig_onnx_fork;

void ig_onnx_merge(ig_lowering *op, const ig_onnx_fork *fork, ig_value **results);
/* The type with 0 for each size that may have no meaning outside the regions that began once the
 * pool held `since` dimensions. */
ig_type ig_onnx_outer_type(const ig_dims *pool, const ig_type *type, ig_dim since);

#endif
