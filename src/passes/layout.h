/* The order in memory of each value's axes.
 *
 * A convolution reads and writes channels last, and asks that of what feeds it. Any other kernel
 * keeps the order of its main input, so that a transposition is paid for only where it must be. */
#ifndef IG_PASSES_LAYOUT_H
#define IG_PASSES_LAYOUT_H

#include "passes/rewrite.h"

typedef struct {
    bool known;
    bool padded; /* the innermost axis is rounded up to the target's pixel alignment */
    /* Larger is further out, and ties are row-major. 0 where it is all the same; those go
     * outermost. */
    int64_t depth[INGOT_MAX_RANK];
} ig_layout;

/* By the ids of the old graph. NULL on failure. */
const ig_layout *ig_choose_layouts(ig_rewriter *rw);
ig_layout ig_row_major(int rank);
ig_layout ig_channels_last(int rank);
/* Lists the axes, innermost first. */
void ig_layout_order(const ig_layout *layout, int rank, int *order);

#endif
