#ifndef IG_PASSES_SHORTCUTS_H
#define IG_PASSES_SHORTCUTS_H

#include "passes/rewrite.h"

/* A rule of the pass "integers". NULL unless the node is a sum that it makes one convolution of. */
ig_value *ig_fold_shortcut(ig_rewriter *rw, const ig_node *node);

#endif
