/* What small tensors hold, as far as constants and shapes decide it.
 *
 * It follows the IR nodes that lowerings emit, not ONNX's operators, so each operator folds on
 * shapes without code of its own. */
#ifndef IG_IMPORT_ONNX_CONTENTS_H
#define IG_IMPORT_ONNX_CONTENTS_H

#include "graph/builder.h"
#include "import/onnx/numbers.h"

/* Start from {.b = builder, .arena = scratch}. */
typedef struct {
    ig_builder *b;
    ig_arena *arena;
    struct ig_known *known; /* for each value */
    uint32_t value_count;
    struct {
        const ig_region *region;
        int node_count; /* how many have been followed */
    } open[IG_MAX_NESTING + 1];
} ig_contents;

/* The number of elements; -1 if it is symbolic or overflows. */
int64_t ig_onnx_count(const ig_dims *pool, const ig_type *type);
/* Whether x depends on the elements of an input. */
bool ig_contents_from_data(ig_contents *contents, const ig_value *x);
/* By its row-major index. */
ig_number ig_contents_at(ig_contents *contents, const ig_value *x, int64_t index);
/* x as a const or dims node where its contents allow that; else x. */
ig_value *ig_contents_settle(ig_contents *contents, ig_value *x);
/* What a run knows x's elements to be from here on, within the builder's region. Not copied. */
void ig_contents_note(ig_contents *contents, const ig_value *x, const ig_dim *elements);
/* What was noted in the builder's region or in one around it; else NULL. */
const ig_dim *ig_contents_recall(const ig_contents *contents, const ig_value *x);

#endif
