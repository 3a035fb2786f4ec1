/* Each composite as maps and reductions. */
#ifndef IG_PASSES_DECOMPOSE_H
#define IG_PASSES_DECOMPOSE_H

#include "graph/builder.h"

/* One window over all of the input: a plain reduction, which beats any pooling kernel. */
bool ig_is_global_pool(const ig_dims *pool, const ig_node *node);
ig_value *ig_decompose_pool(ig_builder *b, const ig_node *node);
ig_value *ig_decompose_resize(ig_builder *b, const ig_node *node);

#endif
