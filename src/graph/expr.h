/* Writes scalar programs, and the nodes that hold them.
 *
 * Equal instructions are shared, those on constants are folded, and exact identities (x * 1, an
 * integer x + 0, a select on a constant) vanish. Errors go to the builder. */
#ifndef IG_GRAPH_EXPR_H
#define IG_GRAPH_EXPR_H

#include "graph/builder.h"

/* Start from {.b = builder}. Its memory is the graph's, so there is nothing to free. */
typedef struct {
    ig_builder *b;
    ig_instr *instrs; /* here `input` counts in `inputs` below */
    ig_value **inputs;
    int count, input_count;
} ig_expr;

/* A dtype is taken as its register type. */
ig_reg ig_expr_real(ig_expr *e, ingot_dtype dtype, double value);
ig_reg ig_expr_integer(ig_expr *e, ingot_dtype dtype, int64_t value);
ig_reg ig_expr_coord(ig_expr *e, ingot_dtype dtype, int axis);
/* A constant where the dimension is one. */
ig_reg ig_expr_dim(ig_expr *e, ingot_dtype dtype, ig_dim dim);
ig_reg ig_expr_acc(ig_expr *e, ingot_dtype dtype);
ig_reg ig_expr_load(ig_expr *e, ig_value *x);
ig_reg ig_expr_fetch(ig_expr *e, ig_value *x, const ig_reg *indices);
ig_reg ig_expr_cast(ig_expr *e, ingot_dtype dtype, ig_reg x);
ig_reg ig_expr_unary(ig_expr *e, ig_scalar_op op, ig_reg x);
ig_reg ig_expr_binary(ig_expr *e, ig_scalar_op op, ig_reg x, ig_reg y);
/* `x op constant`, the constant taking x's type. */
ig_reg ig_expr_with(ig_expr *e, ig_scalar_op op, ig_reg x, double constant);
ig_reg ig_expr_select(ig_expr *e, ig_reg condition, ig_reg yes, ig_reg no);
/* Another program's instruction, other than LOAD and FETCH, on these arguments. */
ig_reg ig_expr_instr(ig_expr *e, const ig_instr *instr, const ig_reg *args);
ingot_dtype ig_expr_type(const ig_expr *e, ig_reg x);

/* A program under construction, and its result. */
typedef struct {
    ig_expr *expr;
    ig_reg result;
} ig_formula;

/* As ig_emit. The node's inputs are the first ig_operand_count of the prototype's, then each value
 * that the formulas still read once dead instructions are dropped. `prologue.expr` may be NULL. */
ig_value *ig_emit_with(ig_builder *b, const ig_node *prototype, const ig_type *types,
                       ig_formula prologue, ig_formula epilogue);
ig_value *ig_map(ig_expr *e, ig_reg result, const ig_type *type);

#endif
