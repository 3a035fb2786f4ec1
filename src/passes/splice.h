/* Copies a node's program into one under construction. */
#ifndef IG_PASSES_SPLICE_H
#define IG_PASSES_SPLICE_H

#include "passes/rewrite.h"
#include "passes/views.h"

#define IG_NO_REG UINT16_MAX

typedef struct {
    /* Evaluate the program at the point that this view of its domain shows. NULL for none. */
    const ig_shaped_view *through;
    /* For each of the node's inputs, what its LOAD becomes, or IG_NO_REG. NULL for none. */
    const ig_reg *loads;
    const ig_reg *accumulator; /* what ACC becomes; or NULL */
} ig_splice_options;

ig_reg ig_splice(ig_rewriter *rw, ig_expr *e, const ig_node *node, ig_program program,
                 ig_splice_options options);
/* As it is. An empty program gives an empty formula. */
ig_formula ig_splice_whole(ig_rewriter *rw, ig_expr *e, const ig_node *node, ig_program program);
/* An array for ig_splice_options.loads that replaces nothing yet; NULL on failure. */
ig_reg *ig_no_loads(ig_rewriter *rw, const ig_node *node);

#endif
