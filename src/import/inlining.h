/* One program for an element of a tensor that many small nodes compute.
 *
 * The passes compute nothing twice, so they leave the decoding of boxes as a dozen kernels. For
 * so few elements, launches cost more than arithmetic. */
#ifndef IG_IMPORT_INLINING_H
#define IG_IMPORT_INLINING_H

#include "graph/expr.h"

/* x at these INT32 coordinates, which must lie within it. The maps, views, reshapes and stacks that
 * lead to x are spelled out, as far as the program stays short. */
ig_reg ig_inline_element(ig_expr *e, ig_value *x, const ig_reg *at);

#endif
