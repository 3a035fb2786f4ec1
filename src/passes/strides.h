/* The algebra of places: where a view, a reshape or a slice lies, given where its other side does.
 */
#ifndef IG_PASSES_STRIDES_H
#define IG_PASSES_STRIDES_H

#include "passes/layout.h"

/* The strides of a buffer that holds only this tensor. `bytes` gets its size. */
ig_place ig_place_whole(ig_dims *pool, const ig_type *type, const ig_layout *layout, int alignment,
                        ig_dim *bytes);
ig_place ig_place_of_view(ig_dims *pool, const ig_node *view, const ig_place *source);
/* False unless the view shows each element once, and the strides let its source lie there too. */
bool ig_place_under_view(ig_dims *pool, const ig_node *view, const ig_place *result,
                         ig_place *source);
/* False unless the axes that must merge follow one another in memory. */
bool ig_place_reshaped(ig_dims *pool, const ig_type *from, const ig_place *place, const ig_type *to,
                       ig_place *out);
ig_place ig_place_of_part(ig_dims *pool, const ig_place *whole, const ig_type *part, int axis,
                          ig_dim start);
/* Whether it lies in aligned rows along the axis, as graph/target.h asks for some operands. */
bool ig_lies_in_rows(const ig_dims *pool, const ig_type *type, const ig_place *place, int row_axis,
                     int alignment);

#endif
