/* Each composite as maps and reductions. */
#ifndef IG_PASSES_DECOMPOSE_H
#define IG_PASSES_DECOMPOSE_H

#include "graph/builder.h"

ig_value *ig_decompose_pool(ig_builder *b, const ig_node *node);
ig_value *ig_decompose_resize(ig_builder *b, const ig_node *node);

#endif
